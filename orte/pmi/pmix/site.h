/* Where the process's one libpmix is serving, and its names for ours. */
#pragma once

#include <pmix.h>

#include "orte/hardware/topology.h"
#include "orte/pmi/host.h"
#include "orte/pmi/pmix/infos.h"

/* Set before libpmix starts, and never changed. */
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
pmix_status_t status_to_pmix(unsigned reply_status);

/* Those that libpmix would give it. */
strv_t site_client_variables(proc_t client);
/* Text before the first digit is skipped. */
bool version_is_at_least(const char *version, const char *least);
