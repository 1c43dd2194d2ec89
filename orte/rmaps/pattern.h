/* Hydra's bindings, which depend only on a rank's number on its host. Private to rmaps. */
#pragma once

#include "orte/job/spec.h"
#include "orte/rmaps/domains.h"

/* So many neighbouring objects, as in core:2. */
typedef struct {
    level_t level;
    uint32_t count;
} run_t;

typedef struct {
    enum { PATTERN_RUNS, PATTERN_ROUND_ROBIN, PATTERN_LIST, PATTERN_DOMAINS } kind;
    domains_t domains;
    run_t bind, step;
    const char *list; /* what follows "user:"; the segment's */
} pattern_t;

bool pattern_is_used(const segment_t *segment);
/* Whether it gives the step, and does not deal ranks to hosts as Open MPI's forms do. */
bool pattern_takes_map_by(const char *map_by);
bool pattern_parse(const segment_t *segment, pattern_t *pattern, problem_t *problem);
/* For one of `count` ranks on a host. `cpus` is left empty for a rank past the end of a list. The
 * problem follows the host's name. */
bool pattern_apply(const pattern_t *pattern, topology_t *topology, uint32_t local_rank,
                   uint32_t count, hwloc_cpuset_t cpus, problem_t *problem);
