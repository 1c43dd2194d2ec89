#include "orte/odls/memory.h"

#include <errno.h>
#include <strings.h>

#include "opal/util/text.h"
#include "orte/hardware/topology.h"

enum { FLAGS = HWLOC_MEMBIND_THREAD | HWLOC_MEMBIND_BYNODESET };

typedef struct {
    hwloc_membind_policy_t kind;
    hwloc_nodeset_t nodes; /* NULL for those beside the rank's cpus */
} binding_t;

static binding_t earlier;

static bool parse(const char *policy, binding_t *binding)
{
    static const struct {
        const char *name;
        hwloc_membind_policy_t kind;
        bool takes_nodes;
    } known[] = {
        {"none", HWLOC_MEMBIND_DEFAULT, false}, {"firsttouch", HWLOC_MEMBIND_FIRSTTOUCH, false},
        {"local", HWLOC_MEMBIND_BIND, false},   {"local_only", HWLOC_MEMBIND_BIND, false},
        {"bind", HWLOC_MEMBIND_BIND, true},     {"interleave", HWLOC_MEMBIND_INTERLEAVE, true}};
    size_t length = strcspn(policy, ":");
    const char *list = policy + length + (policy[length] == ':');
    for (size_t i = 0; i < COUNT_OF(known); i++) {
        if (strlen(known[i].name) == length && strncasecmp(policy, known[i].name, length) == 0) {
            *binding =
                (binding_t){known[i].kind, known[i].takes_nodes ? cpuset_from_text(list) : NULL};
            return binding->nodes || !*list;
        }
    }
    return false;
}

bool memory_check_policy(const char *policy, problem_t *problem)
{
    binding_t binding = {0};
    bool ok = !policy || parse(policy, &binding);
    hwloc_bitmap_free(binding.nodes);
    if (!ok && strcasecmp(policy, "nexttouch") == 0)
        return refuse(problem, "--membind nexttouch cannot be honoured; Linux has no such policy, "
                               "and firsttouch is the nearest");
    return ok || refuse(problem,
                        "--membind takes none, local, firsttouch, bind:NODES or interleave:NODES, "
                        "as in bind:0-1, not \"%s\"",
                        policy);
}

/* Linux's first touch takes no nodes, which hwloc has as all of them. */
static hwloc_nodeset_t nodes_beside(hwloc_topology_t hwloc, const char *cpus,
                                    hwloc_membind_policy_t kind)
{
    hwloc_cpuset_t own = kind == HWLOC_MEMBIND_FIRSTTOUCH ? NULL : cpuset_from_text(cpus);
    hwloc_nodeset_t nodes = hwloc_bitmap_dup(hwloc_topology_get_topology_nodeset(hwloc));
    if (own)
        hwloc_cpuset_to_nodeset(hwloc, own, nodes);
    hwloc_bitmap_free(own);
    return nodes;
}

static bool bind_thread(hwloc_topology_t hwloc, const binding_t *binding, const char *policy,
                        problem_t *problem)
{
    hwloc_const_nodeset_t existing = hwloc_topology_get_topology_nodeset(hwloc);
    if (!hwloc_bitmap_isincluded(binding->nodes, existing)) {
        char *list = cpuset_to_text(existing);
        problem_set(problem, STATUS_REFUSED,
                    "cannot have --membind %s: that host's NUMA nodes are %s", policy, list);
        free(list);
        return false;
    }
    earlier.nodes = hwloc_bitmap_alloc();
    return (hwloc_get_membind(hwloc, earlier.nodes, &earlier.kind, FLAGS) == 0 &&
            hwloc_set_membind(hwloc, binding->nodes, binding->kind, FLAGS | HWLOC_MEMBIND_STRICT) ==
                0) ||
           fail_with(problem, STATUS_RUNTIME, "cannot have --membind %s: %s; leave that out",
                     policy, strerror(errno));
}

bool memory_enter_policy(const char *policy, const char *cpus, problem_t *problem)
{
    binding_t binding = {0};
    if (!policy || !parse(policy, &binding) || binding.kind == HWLOC_MEMBIND_DEFAULT)
        return true;
    hwloc_topology_t hwloc = hardware_discover(false);
    if (hwloc && !binding.nodes)
        binding.nodes = nodes_beside(hwloc, cpus, binding.kind);
    bool ok =
        hwloc && hwloc_topology_is_thissystem(hwloc)
            ? bind_thread(hwloc, &binding, policy, problem)
            : fail_with(problem, STATUS_RUNTIME,
                        "cannot have --membind %s: hwloc does not read that host's own topology",
                        policy);
    hwloc_bitmap_free(binding.nodes);
    return ok;
}

void memory_leave_policy(void)
{
    /* hwloc reports the default as first touch. */
    if (earlier.nodes)
        hwloc_set_membind(
            hardware_discover(false), earlier.nodes,
            earlier.kind == HWLOC_MEMBIND_FIRSTTOUCH ? HWLOC_MEMBIND_DEFAULT : earlier.kind, FLAGS);
    hwloc_bitmap_free(earlier.nodes);
    earlier.nodes = NULL;
}
