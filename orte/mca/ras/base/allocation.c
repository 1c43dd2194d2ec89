/* What the components for PBS, LSF and their like have in common. */
#include <strings.h>

#include "opal/sys/files.h"
#include "opal/util/bounds.h"
#include "opal/util/text.h"
#include "orte/mca/ras/base/ras.h"
#include "orte/net/network.h"

bool allocation_add(allocation_t *allocation, const char *name, const char *slots,
                    problem_t *problem)
{
    host_entry_t entry = {.counted = true};
    if (!slots || !parse_count(slots, 0, MAX_RANKS, &entry.slots))
        return refuse(problem, "expected the slots of %s after its name, not \"%s\"", name,
                      slots ? slots : "");
    return entry.slots == 0 || hosts_add_spec(&allocation->hosts, name, &entry, problem);
}

static bool add_one_slot(void *allocation, char *line, size_t number, problem_t *problem)
{
    return allocation_add(allocation, line, "1", problem);
}

bool allocation_read_file(allocation_t *allocation, const char *variable, problem_t *problem)
{
    return lines_read(getenv(variable), variable, add_one_slot, allocation, problem);
}

/* One site's scheduler has the domain in its names where its users leave it out, and another's the
 * reverse. */
const host_entry_t *allocation_find(const allocation_t *allocation, const char *name)
{
    const hosts_t *granted = &allocation->hosts;
    const host_entry_t *entry = hosts_find(granted, name);
    size_t length = host_length_without_domain(name);
    for (size_t i = 0; !entry && i < granted->count; i++) {
        const char *other = granted->items[i]->name;
        if (strncasecmp(other, name, length) == 0 && host_length_without_domain(other) == length &&
            (!name[length] || !other[length]))
            entry = granted->items[i];
    }
    return entry;
}

static const host_entry_t *find_own_node(const allocation_t *allocation)
{
    const host_entry_t *own = allocation_find(allocation, network_host_name());
    strv_t names = own ? (strv_t){0} : network_own_names();
    for (size_t i = 0; !own && i < names.count; i++)
        own = hosts_find(&allocation->hosts, names.items[i]);
    strv_clear(&names);
    return own;
}

bool allocation_grant(allocation_t *allocation, const char *scheduler, problem_t *problem)
{
    for (size_t i = 0; i < allocation->hosts.count; i++)
        allocation->hosts.items[i]->origin = xasprintf("the %s allocation", scheduler);
    const host_entry_t *own = find_own_node(allocation);
    allocation->scheduler = scheduler;
    allocation->own_node = own ? own->name : NULL;
    allocation->holds_own_node = own != NULL;
    return allocation->hosts.count > 0 ||
           refuse(problem, "the %s allocation has no hosts", scheduler);
}
