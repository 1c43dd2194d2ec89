/* Tells libpmix what ranks may ask about a job. Loop thread only. */
#pragma once

#include "orte/pmi/pmix/site.h"

/* module.h explains these three. */
void registry_add(uint32_t id);
void registry_remove(uint32_t id);
bool registry_is_removing(void);

/* Of one job, or for 0 of all that run here: libpmix 4.2 does not say who is asking. */
strv_t registry_list_psets(uint32_t id);
