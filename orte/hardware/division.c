#include "orte/hardware/division.h"

#include "opal/util/mem.h"

/* Neighbouring cores within one package or NUMA node. */
typedef struct {
    size_t first, size; /* in the list of cores */
    size_t outer;       /* the larger of its two objects, as numbered here */
    size_t most, shares;
} domain_t;

typedef struct {
    domain_t *items;
    size_t count;
} domains_t;

typedef struct {
    const place_t **cores;
    size_t core_count;
    domains_t inner, outer;
    hwloc_cpuset_t *next_share;
} division_t;

static size_t holder_of(const topology_t *topology, level_t level, const place_t *core)
{
    size_t i = 0;
    while (i < topology->counts[level] && topology->places[level][i].end <= core->first)
        i++;
    return i;
}

static void list_domains(division_t *division, const topology_t *topology)
{
    bool has_packages_outside = topology->counts[LEVEL_PACKAGE] <= topology->counts[LEVEL_NUMA];
    const level_t levels[] = {has_packages_outside ? LEVEL_PACKAGE : LEVEL_NUMA,
                              has_packages_outside ? LEVEL_NUMA : LEVEL_PACKAGE};
    domains_t *inner = &division->inner, *outer = &division->outer;
    size_t last_outer = 0, last_inner = 0;
    for (size_t i = 0; i < division->core_count; i++) {
        size_t own_outer = holder_of(topology, levels[0], division->cores[i]),
               own_inner = holder_of(topology, levels[1], division->cores[i]);
        bool starts_outer = i == 0 || own_outer != last_outer;
        if (starts_outer)
            APPEND(outer->items, outer->count)->first = i;
        if (starts_outer || own_inner != last_inner) {
            *APPEND(inner->items, inner->count) = (domain_t){.first = i, .outer = outer->count - 1};
            outer->items[outer->count - 1].most++;
        }
        outer->items[outer->count - 1].outer = outer->count - 1;
        outer->items[outer->count - 1].size++;
        inner->items[inner->count - 1].most = ++inner->items[inner->count - 1].size;
        last_outer = own_outer;
        last_inner = own_inner;
    }
}

/* Its shares are more than one core above the mean, and one more share would leave none below. */
static bool is_too_generous(const domain_t *domain, size_t mean)
{
    return domain->size > domain->shares * (mean + 1) &&
           domain->size >= (domain->shares + 1) * mean;
}

/* Failing that, it is the one whose shares would stay the largest, and then the one in the package
 * that has fewest. */
static bool is_needier(const domain_t *a, const domain_t *b, size_t mean, const size_t *by_outer)
{
    size_t left = a->size * (b->shares + 1), right = b->size * (a->shares + 1);
    if (is_too_generous(a, mean) != is_too_generous(b, mean))
        return is_too_generous(a, mean);
    return left != right ? left > right : by_outer[a->outer] < by_outer[b->outer];
}

/* Each gets at least one of the shares. */
static void apportion(const division_t *division, domains_t domains, size_t count)
{
    size_t *by_outer = NEW_ARRAY(size_t, division->outer.count),
           mean = division->core_count / count;
    for (size_t given = 0; given < count; given++) {
        domain_t *best = given < domains.count ? &domains.items[given] : NULL;
        for (size_t i = 0; given >= domains.count && i < domains.count; i++) {
            domain_t *domain = &domains.items[i];
            if (domain->shares < domain->most &&
                (!best || is_needier(domain, best, mean, by_outer)))
                best = domain;
        }
        if (!best)
            break;
        best->shares++;
        by_outer[best->outer]++;
    }
    free(by_outer);
}

static void add_share(division_t *division, size_t first, size_t end)
{
    hwloc_cpuset_t share = *division->next_share++ = hwloc_bitmap_alloc();
    for (size_t i = first; i < end; i++)
        hwloc_bitmap_or(share, share, division->cores[i]->cpuset);
}

static void split(division_t *division, const domain_t *domain)
{
    for (size_t i = 0; i < domain->shares; i++)
        add_share(division, domain->first + howmany(i * domain->size, domain->shares),
                  domain->first + howmany((i + 1) * domain->size, domain->shares));
}

/* A share takes the next domain if that brings it nearer to the mean of what is left. */
static void group(division_t *division, const domain_t *next, size_t domain_count, size_t count)
{
    const domain_t *end = next + domain_count;
    for (; count > 0 && next < end; count--) {
        size_t first = next->first, left = end[-1].first + end[-1].size - first,
               size = next++->size;
        while ((size_t) (end - next) >= count && (2 * size + next->size) * count <= 2 * left)
            size += next++->size;
        add_share(division, first, first + size);
    }
}

static void divide(division_t *division, size_t count)
{
    domains_t inner = division->inner, outer = division->outer;
    if (count >= inner.count) {
        apportion(division, inner, count);
        for (size_t i = 0; i < inner.count; i++)
            split(division, &inner.items[i]);
    } else if (count >= outer.count) {
        apportion(division, outer, count);
        for (size_t i = 0, at = 0; i < outer.count; at += outer.items[i++].most)
            group(division, &inner.items[at], outer.items[i].most, outer.items[i].shares);
    } else {
        group(division, outer.items, outer.count, count);
    }
}

void divide_cores(const topology_t *topology, hwloc_const_cpuset_t cpus, hwloc_cpuset_t *shares,
                  uint32_t count)
{
    division_t division = {.next_share = shares};
    for (size_t i = 0; i < topology->counts[LEVEL_CORE]; i++)
        if (hwloc_bitmap_intersects(topology->places[LEVEL_CORE][i].cpuset, cpus))
            *APPEND(division.cores, division.core_count) = &topology->places[LEVEL_CORE][i];
    list_domains(&division, topology);
    if (count > 0 && division.core_count >= count)
        divide(&division, count);
    free(division.cores);
    free(division.inner.items);
    free(division.outer.items);
}
