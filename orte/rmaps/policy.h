/* One segment's placement options, parsed and with their defaults settled. Private to rmaps. */
#pragma once

#include "orte/hardware/topology.h"
#include "orte/job/spec.h"
#include "orte/rmaps/pattern.h"

typedef enum { DEAL_FILL, DEAL_BY_NODE, DEAL_SPAN, DEAL_SEQUENCE } deal_t;
typedef enum { RANK_BY_SLOT, RANK_BY_NODE, RANK_BY_FILL, RANK_BY_SPAN } rank_by_t;

typedef enum {
    BIND_NONE,
    BIND_SHARE,   /* an equal share of the host's cores */
    BIND_LEVEL,   /* the `bind_level` object that holds the rank's cpus */
    BIND_LIST,    /* all of `cpu_list` */
    BIND_PATTERN, /* as `pattern` says */
} bind_t;

typedef struct {
    deal_t deal;        /* among hosts */
    level_t map_level;  /* ranks go round these objects of a host */
    bool by_distance;   /* they fill the NUMA nodes, from the one beside `device` on */
    char device[32];    /* empty for the first RDMA card */
    uint32_t per_place; /* ppr, or 0 */
    bool by_gpu;        /* ppr counts GPUs */
    uint32_t gpus_per_rank;
    uint32_t width;     /* PE, or 0 */
    level_t cpu_level;  /* what counts as one cpu: a core or a hardware thread */
    uint32_t *cpu_list; /* the only cpus to use, by logical number; the caller frees it */
    size_t cpu_count;
    bool ordered;
    bool oversubscribe;
    bool no_local;
    bind_t bind;
    level_t bind_level;
    bool bind_demanded; /* so a lack of cpus is an error, not a reason to leave ranks unbound */
    bool overload;
    pattern_t pattern;
    rank_by_t rank_by;
    bool is_inherited;
} policy_t;

bool policy_parse(const job_spec_t *spec, const segment_t *segment, policy_t *policy,
                  problem_t *problem);
