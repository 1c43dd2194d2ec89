#include "orte/job/map.h"

#include "opal/util/bounds.h"

idset_t map_list_hosts(const map_t *map, uint32_t all_hosts, const bool *left_out)
{
    bool *has_ranks = NEW_ARRAY(bool, all_hosts);
    for (uint32_t rank = 0; rank < map->size; rank++)
        has_ranks[map->host[rank]] = true;
    idset_t hosts = {0};
    for (uint32_t host = 0; host < all_hosts; host++)
        if (has_ranks[host] && !left_out[host])
            idset_add(&hosts, host);
    free(has_ranks);
    return hosts;
}

roster_t roster_create(const map_t *map, uint32_t all_hosts)
{
    roster_t roster = {.start = NEW_ARRAY(uint32_t, (size_t) all_hosts + 2),
                       .ranks = NEW_ARRAY(uint32_t, map->size),
                       .hosts = NULL,
                       .host_count = 0};
    uint32_t *cursor = roster.start + 1; /* ends up at the start of the next host */
    for (uint32_t rank = 0; rank < map->size; rank++)
        if (cursor[map->host[rank] + 1]++ == 0)
            *APPEND(roster.hosts, roster.host_count) = map->host[rank];
    for (uint32_t host = 1; host < all_hosts; host++)
        cursor[host] += cursor[host - 1];
    for (uint32_t rank = 0; rank < map->size; rank++)
        roster.ranks[cursor[map->host[rank]]++] = rank;
    return roster;
}

void roster_clear(roster_t *roster)
{
    free(roster->start);
    free(roster->ranks);
    free(roster->hosts);
    *roster = (roster_t){0};
}

uint32_t roster_position(const roster_t *roster, uint32_t host)
{
    uint32_t position = 0;
    while (roster->hosts[position] != host)
        position++;
    return position;
}

const char *unbound_reason(unbound_t unbound)
{
    static const char *const reasons[] = {
        [UNBOUND_HAS_WHOLE_HOST] = "its share is the whole host",
        [UNBOUND_BY_REQUEST] = "binding is off (--bind-to none)",
        [UNBOUND_PAST_SLOTS] = "the host has more ranks than slots",
        [UNBOUND_PAST_CPUS] = "the host has more ranks than free cores",
        [UNBOUND_PAST_LIST] = "the binding's list of cpus has no item for it"};
    return reasons[unbound];
}

void code_map(codec_t *codec, map_t *map, size_t program_count)
{
    code_below(codec, &map->size, MAX_RANKS + 1);
    code_require(codec, map->size > 0);
    code_strv(codec, &map->texts);
    code_series(codec, &map->host, map->size, codec->hosts);
    code_series(codec, &map->program, map->size, program_count);
    code_series(codec, &map->cpus, map->size, map->texts.count);
    code_series(codec, &map->unbound, map->size, UNBOUND_REASONS);
    code_series(codec, &map->gpus, map->size, map->texts.count);
}

void map_clear(map_t *map)
{
    code_map(RELEASER, map, 0);
    *map = (map_t){0};
}
