#include "orte/hardware/topology.h"

#include <sched.h>
#include <unistd.h>

#include "opal/sys/files.h"
#include "opal/util/containers.h"
#include "opal/util/text.h"
#include "orte/hardware/division.h"

enum { SHARES_KEPT = 64 };

struct share {
    hwloc_cpuset_t cpus;
    uint32_t count;
    hwloc_cpuset_t *sets;
    share_t *next;
};

static const struct {
    const char *name;
    hwloc_obj_type_t type;
} levels[LEVELS] = {
    {"node", HWLOC_OBJ_MACHINE},    {"package", HWLOC_OBJ_PACKAGE}, {"numa", HWLOC_OBJ_NUMANODE},
    {"l3cache", HWLOC_OBJ_L3CACHE}, {"l2cache", HWLOC_OBJ_L2CACHE}, {"l1cache", HWLOC_OBJ_L1CACHE},
    {"core", HWLOC_OBJ_CORE},       {"hwthread", HWLOC_OBJ_PU},
};

const char *level_name(level_t level)
{
    return levels[level].name;
}

bool level_find(const char *word, level_t *level)
{
    static const char *const aliases[][2] = {
        {"socket", "package"},   {"board", "node"},       {"machine", "node"},
        {"l1dcache", "l1cache"}, {"l1ucache", "l1cache"}, {"l2dcache", "l2cache"},
        {"l2ucache", "l2cache"}, {"l3dcache", "l3cache"}, {"l3ucache", "l3cache"}};
    for (size_t i = 0; i < COUNT_OF(aliases); i++)
        word = same_text(word, aliases[i][0]) ? aliases[i][1] : word;
    for (level_t candidate = 0; candidate < LEVELS; candidate++) {
        if (same_text(word, level_name(candidate))) {
            *level = candidate;
            return true;
        }
    }
    return false;
}

static void list_places(topology_t *topology, level_t level, hwloc_obj_type_t type)
{
    uint32_t end = 0;
    for (hwloc_obj_t object = NULL;
         (object = hwloc_get_next_obj_by_type(topology->hwloc, type, object));) {
        hwloc_obj_t thread = hwloc_get_next_obj_inside_cpuset_by_type(
            topology->hwloc, object->cpuset, HWLOC_OBJ_PU, NULL);
        if (!thread || thread->logical_index < end)
            continue; /* memory without processors, or a second kind beside the same ones */
        end = thread->logical_index + (uint32_t) hwloc_bitmap_weight(object->cpuset);
        *APPEND(topology->places[level], topology->counts[level]) =
            (place_t){.cpuset = object->cpuset, .first = thread->logical_index, .end = end};
    }
}

static topology_t *wrap(hwloc_topology_t hwloc)
{
    if (!hwloc)
        return NULL;
    topology_t *topology = NEW(topology_t);
    topology->hwloc = hwloc;
    for (level_t level = 0; level < LEVELS; level++)
        list_places(topology, level, levels[level].type);
    if (topology->counts[LEVEL_CORE] == 0)
        list_places(topology, LEVEL_CORE, HWLOC_OBJ_PU);
    return topology;
}

static hwloc_topology_t begin(bool with_io)
{
    hwloc_topology_t hwloc;
    if (hwloc_topology_init(&hwloc) != 0)
        out_of_memory();
    if (with_io)
        hwloc_topology_set_io_types_filter(hwloc, HWLOC_TYPE_FILTER_KEEP_IMPORTANT);
    return hwloc;
}

static hwloc_topology_t finish(hwloc_topology_t hwloc, int setup_status)
{
    if (setup_status == 0 && hwloc_topology_load(hwloc) == 0)
        return hwloc;
    hwloc_topology_destroy(hwloc);
    return NULL;
}

hwloc_topology_t hardware_discover(bool with_io)
{
    static hwloc_topology_t found[2];
    if (!found[with_io]) {
        hwloc_topology_t hwloc = begin(with_io);
        /* That backend visits every CPU in turn, to learn little that Linux has not said already.
         */
        hwloc_topology_set_components(hwloc, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");
        found[with_io] = finish(hwloc, 0);
    }
    return found[with_io];
}

uint32_t hardware_count_cores_quickly(void)
{
    char *has_threads = file_read("/sys/devices/system/cpu/smt/active", NULL);
    bool is_plain = has_threads && *has_threads == '0' && !getenv("HWLOC_SYNTHETIC") &&
                    !getenv("HWLOC_XMLFILE");
    free(has_threads);
    cpu_set_t allowed;
    return is_plain && sched_getaffinity(0, sizeof allowed, &allowed) == 0
               ? (uint32_t) CPU_COUNT(&allowed)
               : 0;
}

topology_t *topology_of_this_host(bool with_io)
{
    hwloc_topology_t whole = hardware_discover(with_io), hwloc;
    if (!whole || hwloc_topology_dup(&hwloc, whole) != 0)
        return NULL;
    hwloc_cpuset_t allowed = hwloc_bitmap_alloc();
    if (hwloc_topology_is_thissystem(hwloc) &&
        hwloc_get_cpubind(hwloc, allowed, HWLOC_CPUBIND_THREAD) == 0)
        hwloc_topology_restrict(hwloc, allowed, HWLOC_RESTRICT_FLAG_ADAPT_IO);
    hwloc_bitmap_free(allowed);
    return wrap(hwloc);
}

topology_t *topology_from_description(const char *description, problem_t *problem)
{
    hwloc_topology_t hwloc = begin(true);
    bool is_file = access(description, F_OK) == 0;
    hwloc = finish(hwloc, is_file ? hwloc_topology_set_xml(hwloc, description)
                                  : hwloc_topology_set_synthetic(hwloc, description));
    if (!hwloc)
        problem_set(problem, STATUS_REFUSED,
                    "--topology: \"%s\" is neither an XML file from lstopo nor a description such "
                    "as \"package:2 core:4 pu:2\", which must end with pu:N",
                    description);
    return wrap(hwloc);
}

topology_t *topology_from_xml(const char *xml)
{
    hwloc_topology_t hwloc = begin(true);
    return wrap(finish(hwloc, hwloc_topology_set_xmlbuffer(hwloc, xml, (int) strlen(xml) + 1)));
}

static void forget_shares(topology_t *topology)
{
    share_t *share, *next;
    LL_FOREACH_SAFE (topology->shares, share, next) {
        for (uint32_t i = 0; i < share->count; i++)
            hwloc_bitmap_free(share->sets[i]);
        hwloc_bitmap_free(share->cpus);
        free(share->sets);
        free(share);
    }
    topology->shares = NULL;
}

void topology_destroy(topology_t *topology)
{
    if (!topology)
        return;
    forget_shares(topology);
    for (level_t level = 0; level < LEVELS; level++)
        free(topology->places[level]);
    hwloc_topology_destroy(topology->hwloc);
    free(topology);
}

char *hardware_to_xml(hwloc_topology_t hwloc)
{
    char *buffer;
    int length;
    if (hwloc_topology_export_xmlbuffer(hwloc, &buffer, &length, 0) != 0)
        out_of_memory();
    char *xml = xstrdup(buffer);
    hwloc_free_xmlbuffer(hwloc, buffer);
    return xml;
}

static uint64_t absorb(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * 0x9e3779b97f4a7c15U;
    return hash ^ hash >> 32;
}

uint64_t topology_signature(const topology_t *topology)
{
    uint64_t hash = 1;
    for (level_t level = 0; level < LEVELS; level++) {
        hash = absorb(hash, topology->counts[level]);
        for (size_t i = 0; i < topology->counts[level]; i++) {
            const place_t *place = &topology->places[level][i];
            hash = absorb(absorb(hash, place->end), (uint64_t) hwloc_bitmap_first(place->cpuset));
        }
    }
    hwloc_const_cpuset_t nearby = topology_near_device(topology, "");
    return nearby ? absorb(hash, (uint64_t) hwloc_bitmap_first(nearby)) : hash;
}

hwloc_const_cpuset_t topology_near_device(const topology_t *topology, const char *name)
{
    for (hwloc_obj_t device = NULL; (device = hwloc_get_next_osdev(topology->hwloc, device));)
        if (*name ? device->name && same_text(device->name, name)
                  : device->attr->osdev.type == HWLOC_OBJ_OSDEV_OPENFABRICS)
            return hwloc_get_non_io_ancestor_obj(topology->hwloc, device)->cpuset;
    return NULL;
}

uint32_t hardware_count_cores(const char *list)
{
    hwloc_topology_t hwloc = hardware_discover(false);
    hwloc_cpuset_t cpus = *list ? cpuset_from_text(list) : hwloc_bitmap_alloc_full();
    uint32_t count = 0;
    if (hwloc && !*list)
        hwloc_get_cpubind(hwloc, cpus, HWLOC_CPUBIND_THREAD);
    for (hwloc_obj_t core = NULL;
         hwloc && cpus &&
         (core = hwloc_get_next_obj_covering_cpuset_by_type(hwloc, cpus, HWLOC_OBJ_CORE, core));)
        count++;
    hwloc_bitmap_free(cpus);
    return count;
}

const hwloc_cpuset_t *topology_share(topology_t *topology, hwloc_const_cpuset_t cpus,
                                     uint32_t count)
{
    size_t kept = 0;
    for (const share_t *share = topology->shares; share; share = share->next, kept++)
        if (share->count == count && hwloc_bitmap_isequal(share->cpus, cpus))
            return share->sets;
    if (kept == SHARES_KEPT)
        forget_shares(topology);
    share_t *share = NEW(share_t);
    *share = (share_t){.cpus = hwloc_bitmap_dup(cpus),
                       .count = count,
                       .sets = NEW_ARRAY(hwloc_cpuset_t, count),
                       .next = NULL};
    divide_cores(topology, cpus, share->sets, count);
    LL_PREPEND(topology->shares, share);
    return share->sets;
}

char *cpuset_to_text(hwloc_const_cpuset_t cpus)
{
    char *text = NULL;
    if (cpus && hwloc_bitmap_list_asprintf(&text, cpus) < 0)
        out_of_memory();
    return text ? text : xstrdup("");
}

void cpuset_free(hwloc_cpuset_t cpus)
{
    if (cpus)
        hwloc_bitmap_free(cpus);
}

static const char *read_cpu(const char *text, uint32_t *number)
{
    enum { MOST_DIGITS = 5 };
    size_t digits = strspn(text, "0123456789");
    if (digits == 0 || digits > MOST_DIGITS)
        return NULL;
    *number = (uint32_t) strtoul(text, NULL, 10);
    return text + digits;
}

const char *cpu_range_parse(const char *text, uint32_t *low, uint32_t *high)
{
    if (!(text = read_cpu(text, low)))
        return NULL;
    *high = *low;
    if (*text == '-')
        text = read_cpu(text + 1, high);
    return *high >= *low ? text : NULL;
}

/* hwloc's own parser takes endless ranges, and allocates for whatever number it is given. */
hwloc_cpuset_t cpuset_from_text(const char *text)
{
    hwloc_cpuset_t cpus = hwloc_bitmap_alloc();
    for (uint32_t low, high; (text = cpu_range_parse(text, &low, &high)); text++) {
        hwloc_bitmap_set_range(cpus, low, (int) high);
        if (*text != ',')
            break;
    }
    if (text && !*text)
        return cpus;
    hwloc_bitmap_free(cpus);
    return NULL;
}
