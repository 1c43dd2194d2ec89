/* What the files of the PMIx host share.
 *
 * libpmix makes its upcalls on the loop, or on a thread of its own if it has kept that: see
 * handover.c. So each copies what it needs and posts the rest to the loop, where the callback is
 * made. No call into libpmix may wait for it.
 */
#pragma once

#include <pmix.h>
#include <pmix_server.h>

#include "opal/util/loop.h"
#include "orte/hardware/topology.h"
#include "orte/pmi/pmix/module.h"

/* Set before libpmix's thread starts, and never changed. */
typedef struct {
    const pmi_host_t *host;
    const char *folder;
    hwloc_topology_t hwloc;
    char *topology_xml;
} pmix_site_t;

extern pmix_site_t site;

/* Any thread. Job 0 stands for a namespace that is not ours. */
proc_t proc_from_pmix(const pmix_proc_t *proc);
pmix_proc_t proc_to_pmix(proc_t proc);
pmix_status_t status_to_pmix(reply_t status);

/* The entry with this key, or NULL. */
const pmix_info_t *info_find(const pmix_info_t *info, size_t count, const char *key);

/* A list of keys and values that is being built. Zero is the empty list. */
typedef struct {
    pmix_info_t *items;
    size_t count;
} infos_t;

void infos_add(infos_t *list, const char *key, const void *value, pmix_data_type_t type);
void infos_add_u32(infos_t *list, const char *key, uint32_t value);
/* Takes the text. */
void infos_take_text(infos_t *list, const char *key, char *text);
/* Clears `inner`. */
void infos_nest(infos_t *list, const char *key, infos_t *inner);
void infos_clear(infos_t *list);

/* registry.c */
void registry_add(uint32_t id);
/* Of one job, or for 0 of all that run here: libpmix 4.2 does not say who is asking. */
strv_t registry_list_psets(uint32_t id);
void registry_remove(uint32_t id);
bool registry_is_removing(void);

/* Each file fills in its own upcalls. */
void clients_fill_module(pmix_server_module_t *module);
void collectives_fill_module(pmix_server_module_t *module);
void fetches_fill_module(pmix_server_module_t *module);
void requests_fill_module(pmix_server_module_t *module);

void fetches_serve(proc_t owner, replier_t replier);
