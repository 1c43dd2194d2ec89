#include "orte/head/findings.h"

#include "opal/util/hostlist.h"
#include "opal/util/text.h"

/* A daemon lists its ranks by job and then by rank. */
static int by_proc(const void *a, const void *b)
{
    return proc_compare(a, &((const rank_report_t *) b)->proc);
}

rank_report_t roll_find_rank(const roll_t *roll, proc_t proc)
{
    const head_job_t *job = job_find(roll->head, proc.job);
    const roll_answer_t *answer = job && proc.rank < job->job->map.size
                                      ? &roll->answers[job->job->map.host[proc.rank]]
                                      : NULL;
    const rank_report_t *found =
        answer && answer->rank_count
            ? bsearch(&proc, answer->ranks, answer->rank_count, sizeof *found, by_proc)
            : NULL;
    return found ? *found : (rank_report_t){.proc = proc};
}

static bool is_same_group(const group_report_t *a, const group_report_t *b)
{
    return memcmp(&a->group, &b->group, sizeof a->group) == 0;
}

static bool has_begun(const roll_answer_t *answer, const fence_report_t *fence)
{
    for (size_t i = 0; i < answer->group_count; i++)
        if (is_same_group(&answer->groups[i], &fence->which))
            return answer->groups[i].started > fence->which.started;
    return false;
}

/* A host begins a fence only when all its ranks have, and libpmix does not say which have not.
 * Those that are not connected cannot have; failing any such, all of the host's are suspects. */
static void list_missing(const roll_t *roll, const fence_report_t *fence, const bool *is_behind,
                         wait_t *wait)
{
    proc_t *suspects = NULL;
    size_t count = 0;
    uint32_t *on_host = NEW_ARRAY(uint32_t, roll->head->fleet.tree.size);
    bool one_each = true;
    for (const proc_t *proc = fence->procs; proc < fence->procs + fence->proc_count; proc++) {
        const head_job_t *job = job_find(roll->head, proc->job);
        wait->outlived |= !job;
        uint32_t size = job ? job->job->map.size : 0;
        for (uint32_t rank = proc->rank == RANK_ALL ? 0 : proc->rank;
             rank < size && rank <= proc->rank; rank++) {
            if (!is_behind[job->job->map.host[rank]])
                continue;
            rank_report_t report = roll_find_rank(roll, (proc_t){proc->job, rank});
            one_each &= on_host[job->job->map.host[rank]]++ == 0;
            *APPEND(suspects, count) = report.proc;
            if (report.state != RANK_JOINED && report.state != RANK_UNKNOWN)
                *APPEND(wait->missing, wait->missing_count) = report.proc;
        }
    }
    wait->certain = wait->missing_count > 0 || one_each;
    if (wait->missing_count == 0) {
        wait->missing = suspects;
        wait->missing_count = count;
    } else {
        free(suspects);
    }
    free(on_host);
}

static bool is_same_fence(const fence_report_t *a, const fence_report_t *b)
{
    return is_same_group(&a->which, &b->which) && a->which.started == b->which.started;
}

static wait_t examine_fence(const roll_t *roll, const fence_report_t *fence)
{
    uint32_t size = roll->head->fleet.tree.size;
    wait_t wait = {.purpose = fence->purpose};
    bool *is_behind = NEW_ARRAY(bool, size);
    for (uint32_t daemon = 0; daemon < size; daemon++) {
        const roll_answer_t *answer = &roll->answers[daemon];
        is_behind[daemon] = !has_begun(answer, fence);
        for (const fence_report_t *open = answer->fences;
             open < answer->fences + answer->fence_count; open++)
            for (size_t i = 0; is_same_fence(open, fence) && i < open->awaited_count; i++)
                *APPEND(wait.awaited, wait.awaited_count) = open->awaited[i];
    }
    wait.awaited_count = numbers_sort_unique(wait.awaited, wait.awaited_count);
    list_missing(roll, fence, is_behind, &wait);
    free(is_behind);
    return wait;
}

static bool is_new_fence_of(const fence_report_t *fence, uint32_t job, const fence_report_t **seen,
                            size_t seen_count)
{
    for (size_t i = 0; i < seen_count; i++)
        if (is_same_fence(seen[i], fence))
            return false;
    for (size_t i = 0; i < fence->proc_count; i++)
        if (fence->procs[i].job == job)
            return true;
    return false;
}

/* A fence within one host never reaches its daemon, but a rank in MPI_Init waits for all. */
static void infer_start_up(findings_t *findings)
{
    if (findings->wait_count > 0 || findings_count(findings, RANK_JOINED) == 0 ||
        findings_count(findings, RANK_STARTED) == 0)
        return;
    wait_t *wait = APPEND(findings->waits, findings->wait_count);
    *wait = (wait_t){.purpose = "start-up", .certain = true};
    for (uint32_t rank = 0; rank < findings->job->job->map.size; rank++)
        if (findings->ranks[rank].state == RANK_STARTED)
            *APPEND(wait->missing, wait->missing_count) = findings->ranks[rank].proc;
}

findings_t roll_examine(const roll_t *roll, const head_job_t *job)
{
    findings_t findings = {.job = job, .ranks = NEW_ARRAY(rank_report_t, job->job->map.size)};
    for (uint32_t rank = 0; rank < job->job->map.size; rank++)
        findings.ranks[rank] = roll_find_rank(roll, (proc_t){job->id, rank});
    const fence_report_t **seen = NULL;
    size_t seen_count = 0;
    for (const roll_answer_t *answer = roll->answers;
         answer < roll->answers + roll->head->fleet.tree.size; answer++) {
        for (size_t i = 0; i < answer->fence_count; i++) {
            if (is_new_fence_of(&answer->fences[i], job->id, seen, seen_count)) {
                *APPEND(seen, seen_count) = &answer->fences[i];
                *APPEND(findings.waits, findings.wait_count) =
                    examine_fence(roll, &answer->fences[i]);
            }
        }
    }
    free(seen);
    infer_start_up(&findings);
    return findings;
}

void findings_clear(findings_t *findings)
{
    for (size_t i = 0; i < findings->wait_count; i++) {
        free(findings->waits[i].missing);
        free(findings->waits[i].awaited);
    }
    free(findings->waits);
    free(findings->ranks);
}

size_t findings_count(const findings_t *findings, rank_state_t state)
{
    size_t count = 0;
    for (uint32_t rank = 0; rank < findings->job->job->map.size; rank++)
        count += findings->ranks[rank].state == state;
    return count;
}

char *findings_describe(const findings_t *findings, rank_state_t state)
{
    uint32_t *ranks = NULL;
    size_t count = 0;
    for (uint32_t rank = 0; rank < findings->job->job->map.size; rank++)
        if (findings->ranks[rank].state == state)
            *APPEND(ranks, count) = rank;
    char *text = job_describe_ranks(findings->job, ranks, count);
    free(ranks);
    return text;
}

char *wait_describe(const head_t *head, const wait_t *wait)
{
    if (wait->missing_count == 0) {
        char *hosts = fleet_describe(&head->fleet, wait->awaited, wait->awaited_count);
        char *text = wait->outlived
                         ? xstrdup("a job that has ended")
                         : xasprintf("messages from %s; every rank has entered it", hosts);
        free(hosts);
        return text;
    }
    strv_t parts = {0};
    uint32_t *ranks = NEW_ARRAY(uint32_t, wait->missing_count);
    for (size_t first = 0, end = 0; first < wait->missing_count; first = end) {
        for (; end < wait->missing_count && wait->missing[end].job == wait->missing[first].job;
             end++)
            ranks[end] = wait->missing[end].rank;
        strv_take(&parts, job_describe_ranks(job_find(head, wait->missing[first].job),
                                             ranks + first, end - first));
    }
    char *list = strv_join(&parts, " and "),
         *text = xasprintf("%s%s", wait->certain ? "" : "one or more of ", list);
    free(list);
    free(ranks);
    strv_clear(&parts);
    return text;
}
