/* Every daemon must give a fence's group the same id without asking the others. So the ranks are
 * put in a canonical form, whatever order and repeats the caller used, and hashed with the fence's
 * purpose. Finding the group's daemons takes time for every host, so recent groups are cached. */
#include "orte/daemon/groups.h"

#include "opal/util/containers.h"
#include "opal/util/idset.h"

enum { MOST_KEPT = 32 };

typedef struct kept_group {
    group_t group; /* first, so that group_unref can cast a group to its entry */
    size_t references;
    struct kept_group *prev, *next;
} kept_group_t;

struct groups {
    const job_table_t *jobs;
    kept_group_t *kept; /* the most recent first */
    size_t count;
    uint32_t *switches; /* NULL unless they are known */
};

groups_t *groups_create(const job_table_t *jobs)
{
    return xmemdup(&(groups_t){.jobs = jobs}, sizeof(groups_t));
}

void group_unref(const group_t *group)
{
    kept_group_t *kept = (kept_group_t *) group;
    if (--kept->references > 0)
        return;
    free(group->purpose);
    free(group->procs);
    free(group->daemons);
    nearness_clear(&kept->group.nearness);
    free(kept);
}

static void evict(groups_t *groups, kept_group_t *kept)
{
    DL_DELETE(groups->kept, kept);
    groups->count--;
    group_unref(&kept->group);
}

void groups_destroy(groups_t *groups)
{
    kept_group_t *kept, *next;
    DL_FOREACH_SAFE (groups->kept, kept, next)
        evict(groups, kept);
    free(groups->switches);
    free(groups);
}

const uint32_t *groups_switches(const groups_t *groups)
{
    return groups->switches;
}

void groups_set_switches(groups_t *groups, uint32_t *switches)
{
    free(groups->switches);
    groups->switches = switches;
}

bool group_involves(const group_t *group, uint32_t job)
{
    for (size_t i = 0; i < group->proc_count; i++)
        if (group->procs[i].job == job)
            return true;
    return false;
}

void groups_forget_job(groups_t *groups, uint32_t job)
{
    kept_group_t *kept, *next;
    DL_FOREACH_SAFE (groups->kept, kept, next)
        if (group_involves(&kept->group, job))
            evict(groups, kept);
}

static const job_t *find_job(const groups_t *groups, uint32_t id)
{
    const local_job_t *job = job_table_find(groups->jobs, id);
    return job ? local_job_description(job) : NULL;
}

/* Adds one job's sorted procs. */
static bool add_procs(const groups_t *groups, group_t *group, const proc_t *procs, size_t count)
{
    const job_t *job = find_job(groups, procs[0].job);
    uint32_t highest = procs[count - 1].rank;
    if (!job || (highest != RANK_ALL && highest >= job->map.size))
        return false;
    size_t first = group->proc_count;
    for (size_t i = 0; i < count; i++)
        if (i == 0 || procs[i].rank != procs[i - 1].rank)
            group->procs[group->proc_count++] = procs[i];
    if (highest == RANK_ALL || group->proc_count - first == job->map.size) {
        group->procs[first].rank = RANK_ALL;
        group->proc_count = first + 1;
    }
    return true;
}

static bool make_canonical(const groups_t *groups, group_t *group, const fence_request_t *request)
{
    proc_t *sorted = xmemdup(request->procs, request->proc_count * sizeof *sorted);
    qsort(sorted, request->proc_count, sizeof *sorted, proc_compare);
    bool ok = request->proc_count > 0;
    for (size_t first = 0, end = 0; ok && first < request->proc_count; first = end) {
        while (end < request->proc_count && sorted[end].job == sorted[first].job)
            end++;
        ok = add_procs(groups, group, sorted + first, end - first);
    }
    free(sorted);
    return ok;
}

/* Different ranks on the same hosts may fence at the same time, so it is the ranks that identify a
 * group. Its scope is its youngest job, which every member daemon will be told to forget. */
static void identify(group_t *group, const char *purpose)
{
    packer_t packer = {0};
    pack_text(&packer, purpose);
    pack_raw(&packer, group->procs, group->proc_count * sizeof *group->procs);
    bytes_t *description = packer_finish(&packer);
    group->of_ranks.scope = group->procs[group->proc_count - 1].job;
    crypto_generichash(group->of_ranks.digest, sizeof group->of_ranks.digest, description->data,
                       description->size, NULL, 0);
    bytes_unref(description);
}

static void list_daemons(const groups_t *groups, group_t *group)
{
    for (const proc_t *proc = group->procs; proc < group->procs + group->proc_count; proc++) {
        const job_t *job = find_job(groups, proc->job);
        for (size_t i = 0; proc->rank == RANK_ALL && i < job->roster.host_count; i++)
            if (job_table_has_live_rank(groups->jobs, job, job->roster.hosts[i]))
                *APPEND(group->daemons, group->daemon_count) = job->roster.hosts[i];
        if (proc->rank != RANK_ALL && !job_table_is_dead(groups->jobs, *proc))
            *APPEND(group->daemons, group->daemon_count) = job->map.host[proc->rank];
        group->outlives_ranks |= job->options.outlives_ranks;
    }
    group->daemon_count = ids_sort_unique(group->daemons, group->daemon_count);
    group->nearness =
        nearness_create(groups->switches, group->daemons, (uint32_t) group->daemon_count);
}

/* All daemons learn of deaths in the same order, so the number of surviving daemons identifies the
 * set of survivors. */
static grpcomm_group_t id_of_survivors(const group_t *group)
{
    grpcomm_group_t id = group->of_ranks;
    if (group->outlives_ranks)
        store_u32(id.digest, load_u32(id.digest) + (uint32_t) group->daemon_count);
    return id;
}

const group_t *groups_get(groups_t *groups, const fence_request_t *request)
{
    group_t wanted = {.procs = NEW_ARRAY(proc_t, request->proc_count)};
    if (!make_canonical(groups, &wanted, request)) {
        free(wanted.procs);
        return NULL;
    }
    identify(&wanted, request->purpose);
    kept_group_t *kept = groups->kept;
    while (kept && !grpcomm_is_same_group(&kept->group.of_ranks, &wanted.of_ranks))
        kept = kept->next;
    if (kept) {
        free(wanted.procs);
        DL_DELETE(groups->kept, kept);
    } else {
        wanted.purpose = xstrdup(request->purpose);
        list_daemons(groups, &wanted);
        wanted.id = id_of_survivors(&wanted);
        if (groups->count++ == MOST_KEPT && groups->kept)
            evict(groups, groups->kept->prev); /* the least recently used */
        kept = xmemdup(&(kept_group_t){.group = wanted, .references = 1}, sizeof *kept);
    }
    DL_PREPEND(groups->kept, kept);
    kept->references++;
    return &kept->group;
}
