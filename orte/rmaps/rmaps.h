/* Placement: a pure function from hosts, their topologies and a job spec, to a map. */
#pragma once

#include <stdio.h>

#include "orte/hardware/gpus.h"
#include "orte/job/map.h"
#include "orte/job/spec.h"

typedef struct {
    uint32_t id; /* what the map calls it */
    const host_entry_t *entry;
    topology_t *topology; /* may be NULL if rmaps_detail allows */
    const gpus_t *gpus;

    /* Taken by other jobs. The sets may be NULL. */
    uint32_t busy_slots;
    hwloc_bitmap_t busy_cpus;
    hwloc_bitmap_t busy_gpus; /* by position in `gpus` */

    uint32_t cores; /* for the default slots, if there is no topology */
} map_host_t;

typedef struct {
    const map_host_t *hosts; /* in the order to fill them */
    size_t count;
    bool shared; /* other jobs may come, so a rank's default share is only that of its slot */
    const hosts_t *listing; /* the same hosts as they were named, repeats and all; may be NULL */
} map_pool_t;

/* Checks the job spec's options, and says how much detail of the hosts its placement needs. */
bool rmaps_detail(const job_spec_t *spec, detail_t *detail, problem_t *problem);

/* The GPU lists that -x gives to the segments that ask for GPUs, as NAME=value. They outrank each
 * host's own. The caller clears the result. */
strv_t rmaps_gpu_overrides(const job_spec_t *spec);

/* A host has one list of GPUs, so each segment that asks for some must have just these overrides.
 */
bool rmaps_check_gpu_overrides(const job_spec_t *spec, const strv_t *overrides, problem_t *problem);

bool rmaps_may_oversubscribe(const job_spec_t *spec, const segment_t *segment);
/* Whether --bind-to or --map-by has a form that only Hydra knows. */
bool rmaps_has_hydra_form(const segment_t *segment);
/* For Intel's form of -binding, such as domain=socket. */
bool rmaps_knows_binding(const char *text);
/* Whether the jobs that it spawns are to be placed as it is. */
bool rmaps_is_inherited(const job_spec_t *spec, const segment_t *segment);
/* Whether its options call for a binding, be it only by naming what to map by. */
bool rmaps_asks_for_binding(const job_spec_t *spec, const segment_t *segment);

/* The hosts in the job spec's segments and pins must be spelt as in the pool. */
bool rmaps_place(const job_spec_t *spec, const map_pool_t *pool, map_t *map, problem_t *problem);

/* The slots of a host, which are its cores unless they were stated. */
uint32_t rmaps_slots(const map_host_t *host, bool hwthread_cpus);

/* `names` is indexed by host. */
void map_print_table(FILE *out, const map_t *map, char *const *names, const job_spec_t *spec);
void map_print_json(FILE *out, const map_t *map, char *const *names);
/* A warning about ranks that lack the binding that was asked for, or NULL. Caller frees. */
char *map_describe_unbound(const map_t *map, char *const *names, const job_spec_t *spec);
