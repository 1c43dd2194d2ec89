#include "orte/rmaps/plan.h"

uint32_t plan_intern(plan_t *plan, char *text)
{
    text_number_t *known;
    HASH_FIND_STR(plan->text_numbers, text, known);
    if (known) {
        free(text);
        return known->number;
    }
    known = NEW(text_number_t);
    known->number = (uint32_t) plan->texts.count;
    strv_take(&plan->texts, text);
    HASH_ADD_KEYPTR(hh, plan->text_numbers, text, strlen(text), known);
    return known->number;
}

/* Hosts repeat the same few sets, so a set is looked up by its bits before it is put into words. */
uint32_t plan_intern_cpus(plan_t *plan, const room_t *room, hwloc_const_cpuset_t cpus)
{
    if (hwloc_bitmap_isincluded(room->host->topology->places[LEVEL_HOST]->cpuset, cpus))
        return 0;
    unsigned count = (unsigned) hwloc_bitmap_nr_ulongs(cpus);
    size_t size = count * sizeof(unsigned long);
    cpus_number_t *wanted = xcalloc(1, sizeof *wanted + size), *known;
    hwloc_bitmap_to_ulongs(cpus, count, wanted->bits);
    HASH_FIND(hh, plan->cpus_numbers, wanted->bits, size, known);
    if (known) {
        free(wanted);
        return known->number;
    }
    wanted->number = plan_intern(plan, cpuset_to_text(cpus));
    HASH_ADD_KEYPTR(hh, plan->cpus_numbers, wanted->bits, size, wanted);
    return wanted->number;
}

room_t *plan_find_room(const plan_t *plan, const char *name, problem_t *problem)
{
    room_t *room;
    HASH_FIND_STR(plan->rooms_by_name, name, room);
    if (!room)
        problem_set(problem, STATUS_REFUSED, "%s is not one of the hosts that this job can use",
                    name);
    return room;
}

bool room_is_free(const room_t *room, const place_t *place)
{
    return !memchr(room->taken + place->first, true, place->end - place->first);
}

void room_take(room_t *room, const place_t *place)
{
    memset(room->taken + place->first, true, place->end - place->first);
}

void room_take_cpus(room_t *room, hwloc_const_cpuset_t cpus)
{
    const topology_t *topology = room->host->topology;
    for (size_t i = 0; i < topology->counts[LEVEL_HWTHREAD]; i++)
        room->taken[i] |= hwloc_bitmap_intersects(cpus, topology->places[LEVEL_HWTHREAD][i].cpuset);
}

const place_t **room_cpus(const room_t *room, const policy_t *policy, size_t *count)
{
    const topology_t *topology = room->host->topology;
    size_t existing = topology->counts[policy->cpu_level];
    size_t listed = policy->cpu_count ? policy->cpu_count : existing;
    const place_t **cpus = NEW_ARRAY(const place_t *, listed);
    *count = 0;
    for (size_t i = 0; i < listed; i++) {
        size_t number = policy->cpu_count ? policy->cpu_list[i] : i;
        if (number < existing)
            cpus[(*count)++] = &topology->places[policy->cpu_level][number];
    }
    return cpus;
}

uint32_t rmaps_slots(const map_host_t *host, bool hwthread_cpus)
{
    if (host->entry->slots > 0 || !host->topology)
        return host->entry->slots > 0 ? host->entry->slots : host->cores;
    level_t level = host->entry->slot_level ? host->entry->slot_level
                    : hwthread_cpus         ? LEVEL_HWTHREAD
                                            : LEVEL_CORE;
    return (uint32_t) MAX(host->topology->counts[level], 1);
}
