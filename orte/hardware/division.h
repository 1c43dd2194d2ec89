/* Divides cores into shares that are as equal as packages and NUMA nodes allow. While there are at
 * least as many shares as those, no share crosses from one to the next. Otherwise each has whole
 * ones. Caches do not count: a cache's cores are often no multiple of a share. */
#pragma once

#include "orte/hardware/topology.h"

/* `cpus` has at least `count` cores. The caller frees the sets. */
void divide_cores(const topology_t *topology, hwloc_const_cpuset_t cpus, hwloc_cpuset_t *shares,
                  uint32_t count);
