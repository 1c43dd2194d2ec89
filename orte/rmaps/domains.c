#include "orte/rmaps/domains.h"

#include <ctype.h>
#include <strings.h>

#include "opal/util/bounds.h"
#include "opal/util/text.h"

bool domains_are_used(const char *bind_to)
{
    return bind_to && strchr(bind_to, '=');
}

/* Reading */

static bool ends_value(const char *at)
{
    return at && (!*at || *at == ';');
}

/* Adds a list such as 0,4-7, and returns how many it names, or 0 if it is malformed. */
static uint32_t read_list(const char *at, hwloc_cpuset_t cpus)
{
    uint32_t count = 0;
    for (uint32_t low, high; (at = cpu_range_parse(at, &low, &high)); at++) {
        hwloc_bitmap_set_range(cpus, low, (int) high);
        count += high - low + 1;
        if (*at != ',')
            break;
    }
    return ends_value(at) ? count : 0;
}

static uint32_t list_length(const char *text)
{
    hwloc_cpuset_t cpus = hwloc_bitmap_alloc();
    uint32_t length = read_list(text, cpus);
    hwloc_bitmap_free(cpus);
    return length;
}

static bool parse_order(const char *word, domains_t *domains)
{
    static const char *const names[] = {"bunch", "compact", "scatter", "spread", "range"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (same_text(word, names[i])) {
            domains->order = i <= ORDER_SPREAD ? i : ORDER_BUNCH;
            return true;
        }
    }
    return false;
}

static bool parse_domain(char *word, const char *original, domains_t *domains)
{
    static const char *const aliases[][2] = {{"sock", "socket"},
                                             {"cache1", "l1cache"},
                                             {"cache2", "l2cache"},
                                             {"cache3", "l3cache"},
                                             {"cache", "l3cache"}};
    char *layout = strstr(word, ":compact");
    if (layout && same_text(layout, ":compact"))
        *layout = '\0';
    const char *name = word;
    for (size_t i = 0; i < COUNT_OF(aliases); i++)
        name = same_text(name, aliases[i][0]) ? aliases[i][1] : name;
    domains->has_domain = true;
    domains->masks = original + 1;
    domains->kind = *word == '['                                      ? DOMAIN_MASKS
                    : level_find(name, &domains->level)               ? DOMAIN_OBJECT
                    : parse_count(word, 1, MAX_RANKS, &domains->size) ? DOMAIN_SIZED
                                                                      : DOMAIN_AUTO;
    if (domains->kind == DOMAIN_MASKS)
        return same_text(word + 1 + strspn(word + 1, "0123456789abcdefx,"), "]");
    return domains->kind != DOMAIN_AUTO || same_text(word, "auto");
}

/* A list of cpus, or one cpu of each object: "allcores", or "allcores:map=scatter". */
static bool parse_map(char *word, const char *original, domains_t *domains)
{
    static const struct {
        const char *name;
        level_t level;
    } sets[] = {{"all", LEVEL_HWTHREAD}, {"allcores", LEVEL_CORE}, {"allsocks", LEVEL_PACKAGE}};
    if (isdigit((unsigned char) *word)) {
        domains->listed = original;
        domains->kind = domains->has_domain ? domains->kind : DOMAIN_LISTED;
        return list_length(original) > 0;
    }
    const char *set = strsep(&word, ":"), *order = word ? after_prefix(word, "map=") : "compact";
    for (size_t i = 0; i < COUNT_OF(sets); i++) {
        if (!same_text(set, sets[i].name))
            continue;
        domains->counts_cores |= sets[i].level != LEVEL_HWTHREAD;
        if (domains->has_domain)
            return true;
        domains->kind = DOMAIN_OBJECT;
        domains->level = sets[i].level;
        return order && parse_order(order, domains);
    }
    return false;
}

static bool parse_setting(const char *key, char *value, const char *original, domains_t *domains)
{
    if (same_text(key, "pin")) {
        bool is_on = same_text(value, "enable");
        bool ok = is_on || same_text(value, "disable") || parse_bool(value, &is_on);
        domains->is_off = !is_on;
        return ok;
    }
    if (same_text(key, "cell")) {
        domains->counts_cores = same_text(value, "core");
        return domains->counts_cores || same_text(value, "unit");
    }
    if (same_text(key, "exclude"))
        return list_length(domains->excluded = original) > 0;
    return same_text(key, "domain") ? parse_domain(value, original, domains)
           : same_text(key, "map")  ? parse_map(value, original, domains)
                                    : same_text(key, "order") && parse_order(value, domains);
}

bool domains_parse(const char *text, domains_t *domains, problem_t *problem)
{
    *domains = (domains_t){0};
    char *copy = lower_case(xstrdup(text));
    bool ok = true;
    for (char *rest = copy, *value; ok && (value = strsep(&rest, ";"));) {
        const char *key = strsep(&value, "=");
        ok = !*key || (value && parse_setting(key, value, text + (value - copy), domains));
    }
    free(copy);
    return ok ||
           refuse(problem,
                  "-binding does not know \"%s\"; it takes pin=, cell=, map=, domain=, order= "
                  "and exclude=, with semicolons between",
                  text);
}

/* Applying */

typedef struct {
    size_t first, end; /* among the usable threads */
    size_t package;
} domain_t;

typedef struct {
    const place_t **threads;
    size_t thread_count;
    domain_t *items;
    size_t count;
} layout_t;

static void list_usable(const domains_t *domains, const topology_t *topology, layout_t *layout)
{
    hwloc_cpuset_t listed = hwloc_bitmap_alloc(), excluded = hwloc_bitmap_alloc();
    if (!domains->listed || !read_list(domains->listed, listed))
        hwloc_bitmap_fill(listed);
    if (domains->excluded && read_list(domains->excluded, excluded))
        hwloc_bitmap_andnot(listed, listed, excluded);
    for (size_t i = 0; i < topology->counts[LEVEL_CORE]; i++) {
        const place_t *core = &topology->places[LEVEL_CORE][i];
        for (size_t at = core->first; at < (domains->counts_cores ? core->first + 1 : core->end);
             at++)
            if (hwloc_bitmap_intersects(listed, topology->places[LEVEL_HWTHREAD][at].cpuset))
                *APPEND(layout->threads, layout->thread_count) =
                    &topology->places[LEVEL_HWTHREAD][at];
    }
    hwloc_bitmap_free(listed);
    hwloc_bitmap_free(excluded);
}

/* `*index` only moves on, as the threads do. */
static size_t advance(const topology_t *topology, level_t level, const place_t *thread,
                      size_t *index)
{
    while (*index < topology->counts[level] && topology->places[level][*index].end <= thread->first)
        ++*index;
    return *index;
}

/* One domain for each object; or with a size, as many whole ones as each object holds. */
static void cut(layout_t *layout, const topology_t *topology, level_t level, size_t size)
{
    size_t object = 0, package = 0;
    for (size_t first = 0, end; first < layout->thread_count; first = end) {
        size_t own = advance(topology, level, layout->threads[first], &object);
        end = first + 1;
        while (end < layout->thread_count && end - first != size &&
               advance(topology, level, layout->threads[end], &object) == own)
            end++;
        if (size == 0 || end - first == size)
            *APPEND(layout->items, layout->count) = (domain_t){
                .first = first,
                .end = end,
                .package = advance(topology, LEVEL_PACKAGE, layout->threads[first], &package)};
    }
}

static void cut_by_size(layout_t *layout, const topology_t *topology, size_t size, size_t wanted)
{
    cut(layout, topology, LEVEL_PACKAGE, size);
    if (layout->count >= MIN(wanted, layout->thread_count / size) && layout->count > 0)
        return;
    layout->count = 0;
    cut(layout, topology, LEVEL_HOST, MIN(size, layout->thread_count));
}

static size_t start_of_package(const layout_t *layout, size_t index)
{
    while (index > 0 && layout->items[index - 1].package == layout->items[index].package)
        index--;
    return index;
}

static size_t choose(const domains_t *domains, const layout_t *layout, size_t rank, size_t count)
{
    size_t total = layout->count, packages = 1;
    for (size_t i = 1; i < total; i++)
        packages += layout->items[i].package != layout->items[i - 1].package;
    count = MAX(MIN(count, total), 1);
    rank %= count;
    if (domains->order == ORDER_COMPACT)
        return rank;
    if (domains->order == ORDER_SPREAD)
        return rank * (total / count);
    if (domains->order == ORDER_SCATTER && total % packages == 0)
        return rank % packages * (total / packages) +
               rank / packages * (total / packages / howmany(count, packages));
    /* Each package has its part of the ranks, side by side. */
    size_t start = start_of_package(layout, rank * total / count);
    return start + rank - howmany(start * count, total);
}

static void apply_mask(const char *at, uint32_t local_rank, hwloc_cpuset_t cpus)
{
    for (; local_rank > 0 && at[strcspn(at, ",]")] == ','; local_rank--)
        at += strcspn(at, ",") + 1;
    char *mask = xstrndup(at, strcspn(at, ",]"));
    if (local_rank > 0 || hwloc_bitmap_taskset_sscanf(cpus, lower_case(mask)) != 0)
        hwloc_bitmap_zero(cpus);
    free(mask);
}

/* Ranks go round the list, past what is excluded. */
static void apply_list(const domains_t *domains, uint32_t local_rank, hwloc_cpuset_t cpus)
{
    hwloc_cpuset_t excluded = hwloc_bitmap_alloc();
    if (domains->excluded)
        read_list(domains->excluded, excluded);
    uint32_t *items = NULL;
    size_t count = 0;
    const char *at = domains->listed;
    for (uint32_t low, high; count <= local_rank && (at = cpu_range_parse(at, &low, &high)); at++) {
        for (; low <= high && count <= local_rank; low++)
            if (!hwloc_bitmap_isset(excluded, low))
                *APPEND(items, count) = low;
        if (*at != ',')
            break;
    }
    if (count > 0)
        hwloc_bitmap_only(cpus, items[local_rank % count]);
    free(items);
    hwloc_bitmap_free(excluded);
}

static void add_threads(const layout_t *layout, size_t first, size_t end, hwloc_cpuset_t cpus)
{
    for (size_t i = first; i < end; i++)
        hwloc_bitmap_or(cpus, cpus, layout->threads[i]->cpuset);
}

static void apply_layout(const domains_t *domains, layout_t *layout, topology_t *topology,
                         uint32_t local_rank, uint32_t count, hwloc_cpuset_t cpus)
{
    cut(layout, topology, domains->kind == DOMAIN_OBJECT ? domains->level : LEVEL_CORE, 0);
    if (domains->kind == DOMAIN_AUTO && domains->order != ORDER_SCATTER && count <= layout->count) {
        add_threads(layout, 0, layout->thread_count, cpus);
        hwloc_bitmap_and(cpus, cpus, topology_share(topology, cpus, count)[local_rank]);
        return;
    }
    if (domains->kind != DOMAIN_OBJECT) {
        layout->count = 0;
        cut_by_size(layout, topology,
                    domains->kind == DOMAIN_SIZED ? domains->size
                                                  : MAX(layout->thread_count / count, 1),
                    count);
    }
    if (layout->count == 0)
        return;
    const domain_t *own = &layout->items[choose(domains, layout, local_rank, count)];
    bool takes_one = !domains->has_domain && domains->kind == DOMAIN_OBJECT;
    add_threads(layout, own->first, takes_one ? own->first + 1 : own->end, cpus);
}

void domains_apply(const domains_t *domains, topology_t *topology, uint32_t local_rank,
                   uint32_t count, hwloc_cpuset_t cpus)
{
    layout_t layout = {0};
    hwloc_bitmap_zero(cpus);
    list_usable(domains, topology, &layout);
    if (domains->kind == DOMAIN_MASKS)
        apply_mask(domains->masks, local_rank, cpus);
    else if (domains->kind == DOMAIN_LISTED)
        apply_list(domains, local_rank, cpus);
    else if (layout.thread_count > 0)
        apply_layout(domains, &layout, topology, local_rank, count, cpus);
    free(layout.threads);
    free(layout.items);
}
