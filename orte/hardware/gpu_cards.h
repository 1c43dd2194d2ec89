/* The GPUs that a host's buses and drivers show, which are those that this process may open. */
#pragma once

#include "orte/hardware/gpus.h"

/* NVIDIA's, or else AMD's, or else Intel's, in PCI order and numbered from 0. `hwloc` may be NULL.
 */
gpus_t gpu_cards_discover(hwloc_topology_t hwloc, gpu_variable_t *variable);
