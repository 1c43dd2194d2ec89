#include "orte/odls/memory.h"

#include <limits.h>
#include <linux/mempolicy.h>
#include <strings.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "opal/util/text.h"
#include "orte/hardware/topology.h"

typedef struct {
    int kind;
    hwloc_nodeset_t nodes; /* NULL for those beside the rank's cpus */
} binding_t;

static bool parse(const char *policy, binding_t *binding)
{
    static const struct {
        const char *name;
        int kind;
        bool takes_nodes;
    } known[] = {{"none", MPOL_DEFAULT, false}, {"firsttouch", MPOL_LOCAL, false},
                 {"local", MPOL_BIND, false},   {"local_only", MPOL_BIND, false},
                 {"bind", MPOL_BIND, true},     {"interleave", MPOL_INTERLEAVE, true}};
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
    bool ok = !*policy || parse(policy, &binding);
    cpuset_free(binding.nodes);
    if (!ok && strcasecmp(policy, "nexttouch") == 0)
        return refuse(problem, "--membind nexttouch cannot be honoured; Linux has no such policy, "
                               "and firsttouch is the nearest");
    return ok || refuse(problem,
                        "--membind takes none, local, firsttouch, bind:NODES or interleave:NODES, "
                        "as in bind:0-1, not \"%s\"",
                        policy);
}

static hwloc_nodeset_t nodes_beside(hwloc_topology_t hwloc, const char *cpus)
{
    hwloc_cpuset_t own = cpuset_from_text(cpus);
    hwloc_nodeset_t nodes = hwloc_bitmap_dup(hwloc_topology_get_topology_nodeset(hwloc));
    if (own)
        hwloc_cpuset_to_nodeset(hwloc, own, nodes);
    hwloc_bitmap_free(own);
    return nodes;
}

static bool check_nodes(hwloc_topology_t hwloc, hwloc_nodeset_t nodes, const char *policy,
                        problem_t *problem)
{
    hwloc_const_nodeset_t existing = hwloc_topology_get_topology_nodeset(hwloc);
    if (hwloc_bitmap_isincluded(nodes, existing))
        return true;
    char *list = cpuset_to_text(existing);
    problem_set(problem, STATUS_REFUSED, "cannot have --membind %s: that host's NUMA nodes are %s",
                policy, list);
    free(list);
    return false;
}

bool memory_choose_policy(const char *policy, const char *cpus, memory_policy_t *chosen,
                          problem_t *problem)
{
    binding_t binding = {0};
    if (!*policy || !parse(policy, &binding) || binding.kind == MPOL_DEFAULT)
        return true;
    hwloc_topology_t hwloc = hardware_discover(false);
    if (hwloc && !binding.nodes)
        binding.nodes = nodes_beside(hwloc, cpus);
    bool ok =
        hwloc && hwloc_topology_is_thissystem(hwloc)
            ? check_nodes(hwloc, binding.nodes, policy, problem)
            : fail_with(problem, STATUS_RUNTIME,
                        "cannot have --membind %s: hwloc does not read that host's own topology",
                        policy);
    chosen->mode = binding.kind;
    if (ok && binding.kind != MPOL_LOCAL) /* which takes no nodes */
        hwloc_bitmap_to_ulongs(binding.nodes, COUNT_OF(chosen->nodes), chosen->nodes);
    hwloc_bitmap_free(binding.nodes);
    return ok;
}

bool memory_adopt_policy(const memory_policy_t *policy)
{
    return policy->mode == MPOL_DEFAULT || syscall(SYS_set_mempolicy, policy->mode, policy->nodes,
                                                   sizeof policy->nodes * CHAR_BIT) == 0;
}
