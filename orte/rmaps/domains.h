/* Intel MPI's pinning, as its -binding spells it: "domain=socket;order=scatter". A host's cpus are
 * cut into domains, and each rank takes one. Private to rmaps. */
#pragma once

#include "orte/hardware/topology.h"

/* It points into the text, where each value ends at a semicolon. */
typedef struct {
    enum { DOMAIN_AUTO, DOMAIN_OBJECT, DOMAIN_SIZED, DOMAIN_MASKS, DOMAIN_LISTED } kind;
    enum { ORDER_BUNCH, ORDER_COMPACT, ORDER_SCATTER, ORDER_SPREAD } order;
    level_t level;
    uint32_t size;
    bool is_off, has_domain;
    bool counts_cores; /* only each one's first thread is used */
    const char *masks, *listed, *excluded;
} domains_t;

bool domains_are_used(const char *bind_to);
bool domains_parse(const char *text, domains_t *domains, problem_t *problem);
/* For one of `count` ranks on a host. `cpus` is left empty if there is no mask for it. */
void domains_apply(const domains_t *domains, topology_t *topology, uint32_t local_rank,
                   uint32_t count, hwloc_cpuset_t cpus);
