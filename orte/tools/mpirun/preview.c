#include "orte/tools/mpirun/preview.h"

#include <errno.h>

#include "opal/util/log.h"
#include "orte/rmaps/rmaps.h"

static bool all_slots_are_stated(const pool_t *pool)
{
    for (size_t i = 0; i < pool->hosts.count; i++)
        if (pool->hosts.items[i]->slots == 0)
            return false;
    return pool->hosts.count > 0;
}

/* Hosts are numbered from 1 by their position, and the local one is 0. */
static bool place(const command_t *command, const job_spec_t *spec, topology_t *topology,
                  map_t *map, problem_t *problem)
{
    const pool_t *pool = &command->plan.pool;
    map_host_t *hosts = NEW_ARRAY(map_host_t, pool->hosts.count);
    gpus_t *gpus = NEW_ARRAY(gpus_t, pool->hosts.count);
    strv_t overrides = rmaps_gpu_overrides(spec);
    for (uint32_t i = 0; i < pool->hosts.count; i++) {
        const host_entry_t *entry = pool->hosts.items[i];
        bool uses_own_env = entry == pool->local && overrides.count == 0;
        if (topology)
            gpus[i] = gpus_find(uses_own_env ? &command->submission.env : &overrides, entry->gpus,
                                topology->hwloc);
        hosts[i] = (map_host_t){.id = entry == pool->local ? 0 : i + 1,
                                .entry = entry,
                                .topology = topology,
                                .gpus = &gpus[i]};
    }
    bool ok = rmaps_check_gpu_overrides(spec, &overrides, problem) &&
              rmaps_place(spec,
                          &(map_pool_t){.hosts = hosts,
                                        .count = pool->hosts.count,
                                        .shared = false,
                                        .listing = &pool->hosts},
                          map, problem);
    for (size_t i = 0; i < pool->hosts.count; i++)
        gpus_clear(&gpus[i]);
    strv_clear(&overrides);
    free(gpus);
    free(hosts);
    return ok;
}

static bool lacks_slots(const command_t *command)
{
    const job_spec_t *spec = &command->submission.spec;
    const pool_t *pool = &command->plan.pool;
    int64_t spare = 0;
    for (size_t i = 0; i < pool->hosts.count; i++)
        spare += pool->hosts.items[i]->slots;
    for (size_t i = 0; i < spec->segment_count; i++) {
        if (rmaps_may_oversubscribe(spec, &spec->segments[i]) ||
            spec->segments[i].gpus_per_rank > 0)
            return false;
        spare -= spec->segments[i].count;
    }
    return spare < 0 && all_slots_are_stated(pool) && !spec->wraps && spec->pin_count == 0;
}

bool preview_check(const command_t *command, problem_t *problem)
{
    job_spec_t plain = command->submission.spec;
    if (!rmaps_detail(&plain, &(detail_t){0}, problem))
        return false;
    if (!lacks_slots(command))
        return true;
    plain.segments =
        NEW_ARRAY(segment_t, plain.segment_count); /* so that rmaps can word the refusal */
    for (size_t i = 0; i < plain.segment_count; i++) {
        const segment_t *segment = &command->submission.spec.segments[i];
        plain.segments[i] = (segment_t){.program = segment->program,
                                        .count = segment->count,
                                        .hosts = segment->hosts,
                                        .bind_to = "none"};
    }
    map_t map = {0};
    bool ok = place(command, &plain, NULL, &map, problem);
    map_clear(&map);
    free(plain.segments);
    return ok;
}

bool preview_is_possible(const command_t *command)
{
    detail_t detail;
    return !command->dvm && (command->topology ||
                             (all_slots_are_stated(&command->plan.pool) &&
                              rmaps_detail(&command->submission.spec, &detail, &(problem_t){0}) &&
                              detail == DETAIL_NONE));
}

static bool print(const command_t *command, const map_t *map, problem_t *problem)
{
    const pool_t *pool = &command->plan.pool;
    char **names = NEW_ARRAY(char *, pool->hosts.count + 1);
    for (size_t i = 0; i < pool->hosts.count; i++)
        names[pool->hosts.items[i] == pool->local ? 0 : i + 1] = pool->hosts.items[i]->name;
    if (command->submission.show_map == SHOW_JSON)
        map_print_json(stdout, map, names);
    else
        map_print_table(stdout, map, names, &command->submission.spec);
    char *warning = map_describe_unbound(map, names, &command->submission.spec);
    if (warning)
        log_notice("%s", warning);
    free(warning);
    free(names);
    return (fflush(stdout) == 0 && !ferror(stdout)) ||
           fail_with(problem, STATUS_RUNTIME, "cannot write the map: %s", strerror(errno));
}

void preview_print_pool(const command_t *command)
{
    const hosts_t *hosts = &command->plan.pool.hosts;
    if (hosts->count == 0)
        puts("the hosts are those of the daemons that stand or join");
    for (size_t i = 0; i < hosts->count; i++) {
        if (hosts->items[i]->slots)
            printf("%s slots=%u\n", hosts->items[i]->name, hosts->items[i]->slots);
        else
            printf(
                "%s # a slot for each %s\n", hosts->items[i]->name,
                level_name(hosts->items[i]->slot_level ? hosts->items[i]->slot_level : LEVEL_CORE));
    }
    fflush(stdout);
}

bool preview_print(const command_t *command, problem_t *problem)
{
    topology_t *topology =
        command->topology ? topology_from_description(command->topology, problem) : NULL;
    map_t map = {0};
    bool ok = (topology || !command->topology) &&
              place(command, &command->submission.spec, topology, &map, problem) &&
              print(command, &map, problem);
    map_clear(&map);
    topology_destroy(topology);
    return ok;
}
