#include "orte/head/fleet/numbering.h"

typedef struct {
    uint32_t first, count;
} range_t;

typedef struct {
    range_t *taken;
    size_t count;
} node_t;

static int by_first(const void *a, const void *b)
{
    const range_t *left = a, *right = b;
    return (left->first > right->first) - (left->first < right->first);
}

static uint32_t first_gap(node_t *node, uint32_t wanted)
{
    uint32_t first = 0;
    if (node->count > 0)
        qsort(node->taken, node->count, sizeof *node->taken, by_first);
    for (size_t i = 0; i < node->count && node->taken[i].first < first + wanted; i++)
        first = MAX(first, node->taken[i].first + node->taken[i].count);
    return first;
}

/* Fills `nodes`, by daemon. False if no node rank is taken on the job's hosts. */
static bool find_taken(const jobs_t *jobs, const job_t *job, node_t *nodes)
{
    bool any = false;
    FOR_EACH_RUNNING (other, jobs, NULL) {
        const roster_t *roster = &other->description->roster;
        for (uint32_t i = 0; i < roster->host_count; i++) {
            uint32_t host = roster->hosts[i];
            if (job_is_busy_on(other, host) && roster_count(&job->roster, host) > 0) {
                *APPEND(nodes[host].taken, nodes[host].count) = (range_t){
                    job_first_node_rank(other->description, i), roster_count(roster, host)};
                any = true;
            }
        }
    }
    return any;
}

static void number_nodes(const job_t *job, node_t *nodes, numbering_t *numbering)
{
    const roster_t *roster = &job->roster;
    numbering->node_count = (uint32_t) roster->host_count;
    numbering->first_node_ranks = NEW_ARRAY(uint32_t, roster->host_count);
    numbering->other_ranks = NEW_ARRAY(uint32_t, roster->host_count);
    for (size_t i = 0; i < roster->host_count; i++) {
        node_t *node = &nodes[roster->hosts[i]];
        numbering->first_node_ranks[i] = first_gap(node, roster_count(roster, roster->hosts[i]));
        for (size_t j = 0; j < node->count; j++)
            numbering->other_ranks[i] += node->taken[j].count;
        free(node->taken);
    }
}

numbering_t number_job(const jobs_t *jobs, owner_t *owner, const job_t *job)
{
    numbering_t numbering = {.session = owner->session,
                             .mpirun_pid = owner->submission->pid,
                             .first_global_rank = owner->ranks_launched,
                             .restart_count = owner->restart_count};
    owner->ranks_launched += job->map.size;
    uint32_t highest = 0;
    for (size_t i = 0; i < job->roster.host_count; i++)
        highest = MAX(highest, job->roster.hosts[i]);
    node_t *nodes = NEW_ARRAY(node_t, highest + 1);
    if (find_taken(jobs, job, nodes))
        number_nodes(job, nodes, &numbering);
    free(nodes);
    return numbering;
}
