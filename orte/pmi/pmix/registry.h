/* Tells libpmix what ranks may ask about a job. Loop thread only. */
#pragma once

#include "orte/pmi/compat/handshake.h"
#include "orte/pmi/pmix/site.h"
#include "orte/proto/requests.h"

/* module.h explains these four. */
void registry_add(uint32_t id);
void registry_remove(uint32_t id);
bool registry_is_removing(void);
void registry_describe_store(uint32_t id, replier_t replier);

/* Tells libpmix which host a rank is on, if its job's description has left that out. */
void registry_locate(proc_t proc);

void registry_note_client(const pmix_client_t *client);
/* Of the libpmix that the job's ranks on this host have, or "". */
const char *registry_client_version(uint32_t id);

/* Of one job, or for 0 of all that run here: libpmix 4.2 does not say who is asking. */
strv_t registry_list_psets(uint32_t id);
