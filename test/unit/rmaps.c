/* Properties of placement, over random hosts that differ and have holes in their CPUs. */
#include "orte/rmaps/rmaps.h"
#include "orte/sim/random.h"
#include "test/unit/suites.h"

enum { HOSTS = 3 };

typedef struct {
    host_entry_t entries[HOSTS];
    gpus_t gpus[HOSTS];
    map_host_t hosts[HOSTS];
    uint32_t slots;
} site_t;

static topology_t *random_topology(uint64_t *random, uint32_t most_cores)
{
    char *shape = xasprintf("package:%u numa:%u l2:%u core:%u pu:%u", 1 + random_below(random, 3),
                            1 + random_below(random, 2), 1 + random_below(random, 2),
                            1 + random_below(random, most_cores), 1 + random_below(random, 2));
    topology_t *whole = topology_from_description(shape, &(problem_t){0});
    hwloc_cpuset_t allowed = hwloc_bitmap_dup(whole->places[LEVEL_HOST]->cpuset);
    for (uint32_t holes = random_below(random, 2) * random_below(random, 12); holes > 0; holes--)
        hwloc_bitmap_clr(allowed, 1 + random_below(random, 24));
    hwloc_topology_restrict(whole->hwloc, allowed, 0);
    char *xml = hardware_to_xml(whole->hwloc);
    topology_t *topology = topology_from_xml(xml);
    free(xml);
    free(shape);
    hwloc_bitmap_free(allowed);
    topology_destroy(whole);
    return topology;
}

static void site_init(site_t *site, uint64_t *random)
{
    static char *const names[] = {"a", "b", "c"}, *const gpu_counts[] = {"0", "2", "5"};
    for (uint32_t i = 0; i < HOSTS; i++) {
        site->entries[i] = (host_entry_t){
            .name = names[i], .slots = random_below(random, 2) * random_below(random, 12)};
        site->gpus[i] = gpus_find(&(strv_t){0}, gpu_counts[random_below(random, 3)], NULL);
        site->hosts[i] = (map_host_t){.id = i,
                                      .entry = &site->entries[i],
                                      .topology = random_topology(random, 3),
                                      .gpus = &site->gpus[i]};
        site->slots += rmaps_slots(&site->hosts[i], false);
    }
}

/* Adds a list to a set, which must not have any of it yet if `exclusive`. */
static void claim(hwloc_bitmap_t taken, const char *list, bool exclusive)
{
    hwloc_bitmap_t wanted = cpuset_from_text(list);
    if (wanted) {
        ck_assert_msg(!exclusive || !hwloc_bitmap_intersects(taken, wanted),
                      "%s is given out twice", list);
        hwloc_bitmap_or(taken, taken, wanted);
    }
    hwloc_bitmap_free(wanted);
}

static void check_host(const map_host_t *host, const map_t *map, const segment_t *segment)
{
    bool is_default = !segment->bind_to && (!segment->map_by || same_text(segment->map_by, "node"));
    bool exclusive = is_default || (segment->bind_to && same_text(segment->bind_to, "core"));
    hwloc_bitmap_t cpus = hwloc_bitmap_alloc(), gpus = hwloc_bitmap_alloc();
    uint32_t ranks = 0, unbound = 0;
    for (uint32_t rank = 0; rank < map->size; rank++) {
        if (map->host[rank] == host->id) {
            ranks++;
            unbound += map->cpus[rank] == 0;
            claim(cpus, map_cpus(map, rank), exclusive);
            claim(gpus, map_gpus(map, rank), true);
        }
    }
    hwloc_const_cpuset_t allowed = host->topology->places[LEVEL_HOST]->cpuset;
    ck_assert(hwloc_bitmap_isincluded(cpus, allowed));
    ck_assert_uint_le(ranks, rmaps_slots(host, false));
    ck_assert_int_eq(hwloc_bitmap_weight(gpus), (int) (ranks * segment->gpus_per_rank));
    if (is_default && ranks > 1 && ranks <= host->topology->counts[LEVEL_CORE])
        ck_assert(unbound == 0 && hwloc_bitmap_isequal(cpus, allowed));
    else if (is_default)
        ck_assert_uint_eq(unbound, ranks);
    hwloc_bitmap_free(cpus);
    hwloc_bitmap_free(gpus);
}

/* Each rank returns to its host, cpus and GPUs. If a host is avoided, only its ranks move. */
static void check_restart(const site_t *site, segment_t *segment, const map_t *earlier,
                          uint32_t avoided)
{
    job_spec_t spec = {
        .segments = segment,
        .segment_count = 1,
        .restart = {.homes = {earlier->host, earlier->size}, .avoided = {&avoided, 1}}};
    map_t map;
    bool fits =
        rmaps_place(&spec, &(map_pool_t){site->hosts, HOSTS, false, NULL}, &map, &(problem_t){0});
    ck_assert(fits || avoided < HOSTS);
    if (!fits)
        return;
    for (uint32_t rank = 0; rank < map.size; rank++) {
        ck_assert((map.host[rank] == earlier->host[rank]) == (earlier->host[rank] != avoided));
        ck_assert(avoided < HOSTS || (same_text(map_cpus(&map, rank), map_cpus(earlier, rank)) &&
                                      same_text(map_gpus(&map, rank), map_gpus(earlier, rank))));
    }
    for (size_t i = 0; i < HOSTS; i++)
        check_host(&site->hosts[i], &map, segment);
    map_clear(&map);
}

static bool try_request(const site_t *site, uint64_t *random)
{
    static char *const map_by[] = {NULL,        NULL,          "node",    "core",
                                   "package",   "numa:span",   "l2cache", "ppr:2:numa",
                                   "slot:PE=2", "package:PE=2"};
    static char *const bind_to[] = {NULL, NULL, "core", "numa", "none"}, *const rank_by[] = {
                                                                             NULL, "slot", "node",
                                                                             "fill", "span"};
    segment_t segment = {.program.argv = {(char *[]){"app", NULL}, 1},
                         .count = 1 + random_below(random, site->slots + 2),
                         .gpus_per_rank = random_below(random, 5) == 0,
                         .map_by = map_by[random_below(random, COUNT_OF(map_by))],
                         .bind_to = bind_to[random_below(random, COUNT_OF(bind_to))],
                         .rank_by = rank_by[random_below(random, COUNT_OF(rank_by))]};
    map_t map;
    problem_t problem;
    if (!rmaps_place(&(job_spec_t){.segments = &segment, .segment_count = 1},
                     &(map_pool_t){site->hosts, HOSTS, false, NULL}, &map, &problem)) {
        ck_assert_int_eq(problem.status, STATUS_REFUSED);
        ck_assert_msg(segment.count > site->slots || segment.map_by || segment.bind_to ||
                          segment.gpus_per_rank,
                      "%s", problem.text);
        return false;
    }
    ck_assert_uint_eq(map.size, segment.count);
    for (size_t i = 0; i < HOSTS; i++)
        check_host(&site->hosts[i], &map, &segment);
    for (uint32_t avoided = 0; avoided <= HOSTS; avoided++)
        check_restart(site, &segment, &map, avoided);
    map_clear(&map);
    return true;
}

START_TEST(placements_keep_their_promises)
{
    uint64_t random = (uint64_t) _i;
    int placed = 0;
    for (int round = 0; round < 10; round++) {
        site_t site = {0};
        site_init(&site, &random);
        for (int i = 0; i < 40; i++)
            placed += try_request(&site, &random);
        for (size_t i = 0; i < HOSTS; i++) {
            topology_destroy(site.hosts[i].topology);
            gpus_clear(&site.gpus[i]);
        }
    }
    ck_assert_int_gt(placed, 100);
}
END_TEST

static size_t cores_in(const topology_t *topology, hwloc_const_cpuset_t cpus)
{
    return (size_t) hwloc_get_nbobjs_inside_cpuset_by_type(topology->hwloc, cpus, HWLOC_OBJ_CORE);
}

/* Where there are enough shares for it, each lies within one object. Otherwise it has whole ones.
 */
static void check_boundaries(const topology_t *topology, level_t level,
                             const hwloc_cpuset_t *shares, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j < topology->counts[level]; j++) {
            hwloc_const_cpuset_t object = topology->places[level][j].cpuset;
            ck_assert(!hwloc_bitmap_intersects(shares[i], object) ||
                      (count >= topology->counts[level]
                           ? hwloc_bitmap_isincluded(shares[i], object)
                           : hwloc_bitmap_isincluded(object, shares[i])));
        }
    }
}

/* Whether each NUMA node can be cut into shares of the mean and one more, with `count` in all. */
static bool could_be_equal(const topology_t *topology, size_t count)
{
    size_t mean = topology->counts[LEVEL_CORE] / count, fewest = 0, most = 0;
    for (size_t i = 0; i < topology->counts[LEVEL_NUMA]; i++) {
        size_t cores = cores_in(topology, topology->places[LEVEL_NUMA][i].cpuset);
        if (howmany(cores, mean + 1) > cores / mean)
            return false;
        fewest += howmany(cores, mean + 1);
        most += cores / mean;
    }
    return fewest <= count && count <= most;
}

static void check_shares(topology_t *topology, uint32_t count)
{
    const hwloc_cpuset_t *shares =
        topology_share(topology, topology->places[LEVEL_HOST]->cpuset, count);
    hwloc_cpuset_t all = hwloc_bitmap_alloc();
    size_t least = SIZE_MAX, most = 0;
    for (size_t i = 0; i < count; i++) {
        ck_assert(!hwloc_bitmap_intersects(all, shares[i]));
        hwloc_bitmap_or(all, all, shares[i]);
        least = MIN(least, cores_in(topology, shares[i]));
        most = MAX(most, cores_in(topology, shares[i]));
    }
    ck_assert(least > 0 && hwloc_bitmap_isequal(all, topology->places[LEVEL_HOST]->cpuset));
    ck_assert(most - least <= 1 || !could_be_equal(topology, count));
    check_boundaries(topology, LEVEL_PACKAGE, shares, count);
    check_boundaries(topology, LEVEL_NUMA, shares, count);
    hwloc_bitmap_free(all);
}

START_TEST(shares_are_equal_within_boundaries)
{
    uint64_t random = (uint64_t) _i;
    for (int round = 0; round < 10; round++) {
        topology_t *topology = random_topology(&random, 8);
        for (uint32_t count = 1; count <= MIN(topology->counts[LEVEL_CORE], 24); count++)
            check_shares(topology, count);
        topology_destroy(topology);
    }
}
END_TEST

void add_rmaps_tests(TCase *tests)
{
    tcase_add_loop_test(tests, shares_are_equal_within_boundaries, 0, 20);
    tcase_add_loop_test(tests, placements_keep_their_promises, 0, 10);
}
