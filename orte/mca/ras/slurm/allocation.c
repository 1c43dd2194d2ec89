#include "orte/mca/ras/slurm/allocation.h"

#include <unistd.h>

#include "opal/util/bounds.h"
#include "opal/util/hostlist.h"
#include "opal/util/text.h"

enum { MOST_GROUPS = 1024 };

const char *slurm_job_id(void)
{
    const char *id = getenv("SLURM_JOB_ID") ? getenv("SLURM_JOB_ID") : getenv("SLURM_JOBID");
    /* An ssh login that Slurm has adopted has an id, but is told nothing else. */
    bool has_nodes =
        getenv("SLURM_JOB_NODELIST") || getenv("SLURM_NODELIST") || slurm_group_count() > 0;
    return id && *id && has_nodes ? id : NULL;
}

const char *slurm_leader_id(void)
{
    const char *leader = getenv("SLURM_JOB_ID_HET_GROUP_0");
    return leader ? leader : slurm_job_id() ? slurm_job_id() : "";
}

int slurm_group_count(void)
{
    int count = 0;
    while (count < MOST_GROUPS && *slurm_group_value("SLURM_JOB_NODELIST", count))
        count++;
    return count;
}

const char *slurm_group_value(const char *name, int group)
{
    char full[128];
    snprintf(full, sizeof full, "%s_HET_GROUP_%d", name, group);
    const char *value = getenv(group < 0 ? name : full);
    return value ? value : "";
}

/* Reads "5" or "1(x2)". */
static bool parse_run(char *text, uint32_t *value, uint32_t *repeats)
{
    char *open = strstr(text, "(x");
    *repeats = 1;
    if (open) {
        char *last = text + strlen(text) - 1;
        if (*last != ')')
            return false;
        *open = *last = '\0';
    }
    return parse_count(text, 0, MAX_RANKS, value) &&
           (!open || parse_count(open + 2, 1, MAX_HOSTS, repeats));
}

uint32_t *slurm_parse_counts(const char *text, size_t count)
{
    strv_t runs = strv_split(text, ",");
    uint32_t *values = NEW_ARRAY(uint32_t, count);
    size_t filled = 0;
    bool ok = true;
    for (size_t i = 0; ok && i < runs.count; i++) {
        uint32_t value, repeats;
        ok = parse_run(runs.items[i], &value, &repeats) && repeats <= count - filled;
        while (ok && repeats-- > 0)
            values[filled++] = value;
    }
    strv_clear(&runs);
    if (ok && filled == count)
        return values;
    free(values);
    return NULL;
}

/* Sums the GPUs in a list such as "gpu:a100:2(IDX:0,3),nic:1(IDX:0)". */
static uint32_t count_gpus(const char *resources)
{
    uint32_t total = 0;
    for (const char *at = resources; (at = strstr(at, "gpu")); at++) {
        if (at > resources && !strchr("=,/", at[-1]))
            continue;
        const char *digits = at + strcspn(at, "(, ");
        while (digits > at && strchr("0123456789", digits[-1]))
            digits--;
        total += (uint32_t) MIN(strtoul(digits, NULL, 10), MAX_RANKS);
    }
    return total;
}

void slurm_parse_gpu_counts(const char *details, hosts_t *nodes)
{
    strv_t lines = strv_split(details, "\n");
    for (size_t i = 0; i < lines.count; i++) {
        const char *list = after_prefix(trim(lines.items[i]), "Nodes=");
        const char *resources = list ? strstr(list, " GRES=") : NULL;
        if (!resources)
            continue;
        char *pattern = xstrndup(list, strcspn(list, " "));
        strv_t names = {0};
        hostlist_expand(pattern, &names, &(problem_t){0});
        for (size_t j = 0; j < names.count; j++)
            if (!hosts_find(nodes, names.items[j]))
                hosts_add(nodes,
                          &(host_entry_t){.name = names.items[j], .slots = count_gpus(resources)});
        strv_clear(&names);
        free(pattern);
    }
    strv_clear(&lines);
}

/* Only srun reads the variable that `salloc -M` leaves. Old versions also set it on every node,
 * where it names that node's own cluster, and naming a cluster takes an accounting database. */
void slurm_query(char *const *argv, double seconds, capture_fn *callback, void *context)
{
    const char *cluster = getenv("SLURM_WORKING_CLUSTER");
    strv_t env = {0};
    strv_extend(&env, environ);
    env_unset(&env, "SQUEUE_*");
    env_unset(&env, "SINFO_*");
    env_unset(&env, "SLURM_CLUSTERS");
    if (cluster && !getenv("SLURMD_NODENAME"))
        env_setf(&env, "SLURM_CLUSTERS", "%.*s", (int) strcspn(cluster, ":"), cluster);
    child_capture(argv, env.items, seconds, callback, context);
    strv_clear(&env);
}
