/* Where each rank of a job runs. Hosts are known by their daemon's number; 0 is the launch host. */
#pragma once

#include "opal/util/codec.h"
#include "opal/util/idset.h"

/* Why a rank may use all of its host's cpus. */
typedef enum {
    UNBOUND_HAS_WHOLE_HOST, /* also for one that is bound */
    UNBOUND_BY_REQUEST,
    UNBOUND_PAST_SLOTS,
    UNBOUND_PAST_CPUS,
    UNBOUND_PAST_LIST,
    UNBOUND_REASONS
} unbound_t;

/* The words for it, after "as". */
const char *unbound_reason(unbound_t unbound);

/* The arrays are indexed by rank. */
typedef struct {
    uint32_t size;
    uint32_t *host;
    uint32_t *program;
    uint32_t *cpus;    /* into `texts`: OS CPU numbers such as "0-3,8", or "" for the whole host */
    uint32_t *gpus;    /* into `texts`: devices such as "0,1", or "" for none of its own */
    uint32_t *unbound; /* an unbound_t */
    strv_t texts;      /* each once; the first is "" */
} map_t;

void map_clear(map_t *map);

static inline const char *map_cpus(const map_t *map, uint32_t rank)
{
    return map->texts.items[map->cpus[rank]];
}

static inline const char *map_gpus(const map_t *map, uint32_t rank)
{
    return map->texts.items[map->gpus[rank]];
}

/* The hosts that have ranks, in rising order, but for those that are marked in `left_out`. */
idset_t map_list_hosts(const map_t *map, uint32_t all_hosts, const bool *left_out);

/* The ranks, grouped by host. Those of host h are ranks[start[h]] up to ranks[start[h + 1]]. */
typedef struct {
    uint32_t *start;
    uint32_t *ranks;
    uint32_t *hosts; /* that have any, in the order of their lowest ranks */
    size_t host_count;
} roster_t;

roster_t roster_create(const map_t *map, uint32_t all_hosts);
void roster_clear(roster_t *roster);

static inline uint32_t roster_count(const roster_t *roster, uint32_t host)
{
    return roster->start[host + 1] - roster->start[host];
}

static inline const uint32_t *roster_ranks(const roster_t *roster, uint32_t host)
{
    return roster->ranks + roster->start[host];
}

/* The host's index in `hosts`. It must have ranks. */
uint32_t roster_position(const roster_t *roster, uint32_t host);

void code_map(codec_t *codec, map_t *map, size_t program_count);
