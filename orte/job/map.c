#include "orte/job/map.h"

#include "opal/util/bounds.h"

void map_clear(map_t *map)
{
    free(map->host);
    free(map->program);
    free(map->cpus);
    free(map->gpus);
    strv_clear(&map->texts);
    *map = (map_t){0};
}

roster_t roster_create(const map_t *map, uint32_t all_hosts)
{
    roster_t roster = {NEW_ARRAY(uint32_t, (size_t) all_hosts + 2), NEW_ARRAY(uint32_t, map->size),
                       NULL, 0};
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

void map_pack(packer_t *out, const map_t *map)
{
    pack_u32(out, map->size);
    pack_strv(out, &map->texts);
    pack_series(out, map->host, map->size);
    pack_series(out, map->program, map->size);
    pack_series(out, map->cpus, map->size);
    pack_series(out, map->gpus, map->size);
}

void map_unpack(unpacker_t *in, map_t *map, uint32_t all_hosts, uint32_t program_count)
{
    map->size = unpack_below(in, MAX_RANKS + 1);
    map->texts = unpack_strv(in);
    map->host = unpack_series(in, map->size, all_hosts);
    map->program = unpack_series(in, map->size, program_count);
    map->cpus = unpack_series(in, map->size, (uint32_t) map->texts.count);
    map->gpus = unpack_series(in, map->size, (uint32_t) map->texts.count);
    in->failed |= map->size == 0;
}
