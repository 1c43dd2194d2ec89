#include "orte/mca/ras/base/ras.h"

#include <strings.h>

#include "opal/mca/components.h"
#include "opal/mca/params.h"
#include "opal/util/bounds.h"
#include "opal/util/hostlist.h"
#include "opal/util/text.h"
#include "orte/net/network.h"

typedef struct {
    allocation_t allocation;
    strv_t own_names; /* looked up when first needed */
    char *local_name; /* the first alias seen, which stands for all */
    char *short_name; /* the latest that was made */
    strv_t outsiders; /* hosts that are asked for, and that the scheduler has not granted */
} host_lookup_t;

static bool read_allocation(allocation_t *allocation, pool_t *pool, problem_t *problem)
{
    selection_t selection;
    bool ok = components_select("ras", allocation->params->ras, &selection, problem);
    for (size_t i = 0; ok && i < selection.count && allocation->hosts.count == 0; i++) {
        const ras_module_t *module = component_load(selection.items[i], problem);
        ok = module && module->read_allocation(allocation, problem);
        if (allocation->scheduler)
            pool->scheduler = selection.items[i]->descriptor.name;
    }
    free(selection.items);
    return ok;
}

static const char *canonical_name(void *context, const char *name)
{
    host_lookup_t *lookup = context;
    const allocation_t *allocation = &lookup->allocation;
    const host_entry_t *granted = allocation->scheduler ? allocation_find(allocation, name) : NULL;
    if (granted)
        return granted->name;
    if (!allocation->params->ras_keep_fqdn_hostnames) {
        free(lookup->short_name);
        name = lookup->short_name = xstrndup(name, host_length_without_domain(name));
    }
    if (lookup->own_names.count == 0)
        lookup->own_names = network_own_names();
    if (!network_is_own_name(&lookup->own_names, name))
        return name;
    if (allocation->scheduler)
        return allocation->own_node ? allocation->own_node : network_host_name();
    if (!lookup->local_name)
        lookup->local_name = xstrdup(name);
    return lookup->local_name;
}

/* A scheduler has the last word on slots. A host file only fills in what -H leaves unsaid. */
static void admit(host_lookup_t *lookup, const hosts_t *base, host_entry_t entry, hosts_t *pool)
{
    const allocation_t *allocation = &lookup->allocation;
    const host_entry_t *granted = hosts_find(&allocation->hosts, entry.name),
                       *described = hosts_find(base, entry.name);
    if (allocation->scheduler && !granted) {
        strv_add(&lookup->outsiders, entry.name);
        return;
    }
    if (described) {
        entry.user = entry.user ? entry.user : described->user;
        entry.port = described->port;
        entry.gpus = described->gpus;
        entry.binding = described->binding;
        entry.switch_name = described->switch_name;
        entry.max_slots = described->max_slots;
    }
    if (allocation->scheduler) {
        entry.width = granted->width;
        entry.binding = entry.binding ? entry.binding : granted->binding;
        if (!entry.counted || entry.slots == 0 || entry.slots > granted->slots) {
            entry.slots = granted->slots;
            entry.origin = granted->origin;
        }
    }
    hosts_add(pool, &entry);
}

static bool check_outsiders(const host_lookup_t *lookup, problem_t *problem)
{
    const char *scheduler = lookup->allocation.scheduler;
    size_t count = lookup->outsiders.count;
    char *names = hostlist_compress(&lookup->outsiders);
    if (count > 0)
        problem_set(problem, STATUS_REFUSED,
                    "%s %s not in the %s allocation; leave %s out, or ask %s for %s", names,
                    count == 1 ? "is" : "are", scheduler, count == 1 ? "it" : "them", scheduler,
                    count == 1 ? "it" : "them");
    free(names);
    return count == 0;
}

/* A rank file may name a host by its position, as +n0. */
static bool resolve_pins(host_lookup_t *lookup, job_spec_t *spec, const hosts_t *known,
                         hosts_t *named, problem_t *problem)
{
    for (pin_t *pin = spec->pins; pin < spec->pins + spec->pin_count; pin++) {
        const char *position = after_prefix(pin->host, "+n");
        uint32_t index = 0;
        if (position &&
            (known->count == 0 || !parse_count(position, 0, (uint32_t) known->count - 1, &index)))
            return refuse(problem,
                          "the rank file names %s, but there are %zu hosts, counted from +n0",
                          pin->host, known->count);
        replace_text(&pin->host,
                     position ? known->items[index]->name : canonical_name(lookup, pin->host));
        if (!hosts_find(known, pin->host) &&
            !hosts_add_spec(named, pin->host,
                            &(host_entry_t){.slots = 1, .origin = "the rank file"}, problem))
            return false;
        if (strchr(pin->host, '@'))
            replace_text(&pin->host, strrchr(pin->host, '@') + 1);
    }
    return true;
}

/* The hosts of every -H, whose slots add up. */
static void gather_named(host_lookup_t *lookup, job_spec_t *spec, hosts_t *named)
{
    for (segment_t *segment = spec->segments; segment < spec->segments + spec->segment_count;
         segment++) {
        hosts_rename(&segment->hosts, canonical_name, lookup);
        if (!segment->hosts_from_file)
            hosts_add_all(named, &segment->hosts);
    }
}

static bool is_wanted(const job_spec_t *spec, const host_entry_t *entry)
{
    for (size_t i = 0; i < spec->segment_count; i++)
        if (spec->segments[i].hosts.count == 0 || hosts_find(&spec->segments[i].hosts, entry->name))
            return true;
    return false;
}

static bool has_open_segment(const job_spec_t *spec)
{
    return is_wanted(spec, &(host_entry_t){.name = ""});
}

static bool fill_pool(host_lookup_t *lookup, job_spec_t *spec, hosts_t *base, hosts_t *pool,
                      problem_t *problem)
{
    hosts_t named = {0};
    if (base != &lookup->allocation.hosts || !lookup->allocation.scheduler)
        hosts_rename(base, canonical_name, lookup);
    gather_named(lookup, spec, &named);
    bool ok = resolve_pins(lookup, spec, named.count ? &named : base, &named, problem);
    if (base->count == 0 && spec->pin_count == 0 && spec->segments[0].hosts.count == 0) {
        const char *name =
            named.count ? canonical_name(lookup, network_host_name()) : network_host_name();
        replace_text(&lookup->local_name, name);
        hosts_add(base, &(host_entry_t){.name = lookup->local_name});
    }
    /* A host that only -H segments use gets its slots from them. */
    bool has_open = has_open_segment(spec);
    for (size_t i = 0; ok && i < base->count; i++)
        if (is_wanted(spec, base->items[i]) &&
            (has_open || !hosts_find(&named, base->items[i]->name)))
            admit(lookup, base, *base->items[i], pool);
    for (size_t i = 0; ok && i < named.count; i++)
        if (!hosts_find(pool, named.items[i]->name) &&
            !strv_contains(&lookup->outsiders, named.items[i]->name))
            admit(lookup, base, *named.items[i], pool);
    hosts_adopt_order(pool, base->count > 0 ? base : &named);
    hosts_clear(&named);
    return ok && check_outsiders(lookup, problem);
}

bool ras_allocate(const fleet_params_t *params, job_spec_t *spec, hosts_t *files, pool_t *pool,
                  problem_t *problem)
{
    host_lookup_t lookup = {0};
    allocation_t *allocation = &lookup.allocation;
    allocation->params = params;
    allocation->has_named_hosts = spec->pin_count > 0 || files->count > 0;
    for (size_t i = 0; i < spec->segment_count; i++)
        allocation->has_named_hosts |= spec->segments[i].hosts.count > 0;
    bool ok = read_allocation(allocation, pool, problem) &&
              fill_pool(&lookup, spec, files->count > 0 ? files : &allocation->hosts, &pool->hosts,
                        problem);
    const char *local = !allocation->scheduler       ? lookup.local_name
                        : allocation->holds_own_node ? allocation->own_node
                                                     : NULL;
    pool->local = local ? hosts_find(&pool->hosts, local) : NULL;

    hosts_clear(&allocation->hosts);
    strv_clear(&lookup.own_names);
    strv_clear(&lookup.outsiders);
    free(lookup.local_name);
    free(lookup.short_name);
    return ok;
}

bool ras_read_default_slots(const char *value, host_entry_t *bare, problem_t *problem)
{
    static const struct {
        const char *name;
        level_t level;
    } units[] = {{"cores", LEVEL_CORE},
                 {"hwthreads", LEVEL_HWTHREAD},
                 {"packages", LEVEL_PACKAGE},
                 {"sockets", LEVEL_PACKAGE},
                 {"numas", LEVEL_NUMA}};
    value = strcasecmp(value, "none") == 0 ? "1" : value; /* Open MPI then counts nothing */
    for (size_t i = 0; *value && i < COUNT_OF(units); i++)
        if (strncasecmp(value, units[i].name, strlen(value)) == 0)
            bare->slot_level = units[i].level;
    return !*value || bare->slot_level != LEVEL_HOST ||
           parse_count(value, 1, MAX_RANKS, &bare->slots) ||
           refuse(problem,
                  "ras_default_slots (orte_set_default_slots) must be a number, cores, hwthreads, "
                  "packages or numas, not \"%s\"",
                  value);
}
