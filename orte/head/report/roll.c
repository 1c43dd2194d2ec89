/* Turns the daemons' merged answers into findings about one job. A host has begun a fence if it has
 * started more of the group's collectives than the fence's sequence number, and only ranks on the
 * other hosts can be missing from that fence. A wait is `certain` only if the missing ranks are not
 * connected, or each is its host's only participant. A rank whose daemon has not answered is
 * RANK_UNKNOWN, and counts as ended only if the head knows that it is dead. */
#include "orte/head/report/roll.h"

#include "opal/util/idset.h"
#include "opal/util/text.h"

#define ANSWER_SECONDS 2.0
#define START_UP "start-up"

void roll_call(reducer_t *reducer, bool with_usage, answer_fn *answered, void *context)
{
    reducer_ask(reducer, &roll_call_question, &(roll_call_t){with_usage},
                ANSWER_SECONDS + with_usage, answered, context);
}

/* proc_compare can sort the reports, because a rank_report_t starts with its proc. */
roll_t roll_read(const fleet_t *fleet, const jobs_t *jobs, roll_answer_t *answer)
{
    if (answer->rank_count > 0)
        qsort(answer->ranks, answer->rank_count, sizeof *answer->ranks, proc_compare);
    return (roll_t){.fleet = fleet, .jobs = jobs, .answer = answer};
}

rank_report_t roll_find_rank(const roll_t *roll, proc_t proc)
{
    const roll_answer_t *answer = roll->answer;
    const rank_report_t *found =
        answer->rank_count
            ? bsearch(&proc, answer->ranks, answer->rank_count, sizeof *found, proc_compare)
            : NULL;
    const running_job_t *job = found ? NULL : jobs_find(roll->jobs, proc.job);
    if (job && job_rank_is_dead(job, proc.rank)) /* lost with its host */
        return (rank_report_t){
            .proc = proc, .state = RANK_ENDED, .has_joined = true, .wait_status = SIGKILL};
    return found ? *found : (rank_report_t){.proc = proc};
}

/* A host begins a fence only when all its ranks have entered, and libpmix does not say which have
 * not. A rank that is not connected cannot have entered. If there is no such rank, every
 * participant on a host that has not begun is a suspect. */
static void list_missing(const roll_t *roll, const fence_report_t *fence, const bool *has_begun,
                         wait_t *wait)
{
    proc_t *suspects = NULL;
    size_t count = 0;
    uint32_t *on_host = NEW_ARRAY(uint32_t, roll->fleet->size);
    bool one_each = true;
    for (const proc_t *proc = fence->procs; proc < fence->procs + fence->proc_count; proc++) {
        const running_job_t *job = jobs_find(roll->jobs, proc->job);
        wait->outlived |= !job;
        uint32_t size = job ? job->description->map.size : 0;
        for (uint32_t rank = proc->rank == RANK_ALL ? 0 : proc->rank;
             rank < size && rank <= proc->rank; rank++) {
            if (has_begun[job->description->map.host[rank]] ||
                (proc->rank == RANK_ALL && job_rank_is_dead(job, rank)))
                continue;
            rank_report_t report = roll_find_rank(roll, (proc_t){proc->job, rank});
            one_each &= on_host[job->description->map.host[rank]]++ == 0;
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

/* A rank in MPI_Finalize can be in no other fence than that call's, which comes last. */
static bool is_of_finalize(const roll_t *roll, const fence_report_t *fence, const bool *has_begun)
{
    const running_job_t *job =
        fence->proc_count > 0 ? jobs_find(roll->jobs, fence->procs->job) : NULL;
    for (size_t i = 0; job && i < roll->answer->rank_count; i++) {
        const rank_report_t *rank = &roll->answer->ranks[i];
        if (rank->is_finalizing && rank->proc.job == fence->procs->job &&
            has_begun[job->description->map.host[rank->proc.rank]])
            return true;
    }
    return false;
}

static wait_t examine_fence(const roll_t *roll, const fence_report_t *fence)
{
    bool *has_begun = NEW_ARRAY(bool, roll->fleet->size);
    for (size_t i = 0; i < roll->answer->group_count; i++) {
        const group_report_t *report = &roll->answer->groups[i];
        if (report->started > fence->sequence &&
            grpcomm_is_same_group(&report->group, &fence->group))
            for (size_t j = 0; j < report->daemon_count; j++)
                has_begun[report->daemons[j]] = true;
    }
    wait_t wait = {.purpose =
                       is_of_finalize(roll, fence, has_begun) ? "MPI_Finalize" : fence->purpose,
                   .awaited = idset_of(fence->awaited, fence->awaited_count)};
    list_missing(roll, fence, has_begun, &wait);
    free(has_begun);
    return wait;
}

static bool involves(const fence_report_t *fence, uint32_t job)
{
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
    *wait = (wait_t){.purpose = START_UP, .certain = true};
    for (uint32_t rank = 0; rank < findings->size; rank++)
        if (findings->ranks[rank].state == RANK_STARTED)
            *APPEND(wait->missing, wait->missing_count) = findings->ranks[rank].proc;
}

/* A fence that other hosts have begun covers more than a local wait, and so does a start-up. */
static bool is_covered(const findings_t *findings, const local_wait_t *local)
{
    for (size_t i = 0; i < findings->wait_count; i++)
        if (same_text(findings->waits[i].purpose, local->purpose) ||
            same_text(findings->waits[i].purpose, START_UP))
            return true;
    return false;
}

static void add_local_wait(findings_t *findings, const local_wait_t *local)
{
    if (local->missing_count == 0 || is_covered(findings, local))
        return;
    wait_t *wait = APPEND(findings->waits, findings->wait_count);
    *wait = (wait_t){.purpose = local->purpose, .certain = local->is_certain};
    idset_t ranks = idset_of(local->missing, local->missing_count);
    idset_sort(&ranks);
    for (size_t i = 0; i < ranks.count && ranks.items[i] < findings->size; i++)
        *APPEND(wait->missing, wait->missing_count) = findings->ranks[ranks.items[i]].proc;
    idset_clear(&ranks);
}

findings_t roll_examine(const roll_t *roll, const running_job_t *job)
{
    uint32_t id = job->description->id, size = job->description->map.size;
    findings_t findings = {.job = job, .ranks = NEW_ARRAY(rank_report_t, size), .size = size};
    findings.awaits_joining = job->number > 1;
    for (uint32_t rank = 0; rank < size; rank++) {
        findings.ranks[rank] = roll_find_rank(roll, (proc_t){id, rank});
        findings.awaits_joining |= findings.ranks[rank].has_joined;
    }
    for (size_t i = 0; i < roll->answer->fence_count; i++)
        if (involves(&roll->answer->fences[i], id))
            *APPEND(findings.waits, findings.wait_count) =
                examine_fence(roll, &roll->answer->fences[i]);
    infer_start_up(&findings);
    for (size_t i = 0; i < roll->answer->local_wait_count; i++)
        if (roll->answer->local_waits[i].job == id)
            add_local_wait(&findings, &roll->answer->local_waits[i]);
    return findings;
}

void findings_clear(findings_t *findings)
{
    for (size_t i = 0; i < findings->wait_count; i++) {
        free(findings->waits[i].missing);
        idset_clear(&findings->waits[i].awaited);
    }
    free(findings->waits);
    free(findings->ranks);
}

size_t findings_count(const findings_t *findings, rank_state_t state)
{
    size_t count = 0;
    for (uint32_t rank = 0; rank < findings->size; rank++)
        count += findings->ranks[rank].state == state;
    return count;
}

idset_t findings_list(const findings_t *findings, rank_state_t state)
{
    idset_t ranks = {0};
    for (uint32_t rank = 0; rank < findings->size; rank++)
        if (findings->ranks[rank].state == state)
            idset_add(&ranks, rank);
    return ranks;
}

phrase_t wait_describe(const roll_t *roll, const wait_t *wait)
{
    if (wait->missing_count == 0 && wait->outlived)
        return phrase_of("a job that has ended");
    if (wait->missing_count == 0)
        return phrase_of(
            "messages from %s; every rank has entered it",
            fleet_phrase(roll->fleet, idset_of(wait->awaited.items, wait->awaited.count)).text);
    phrase_t whom = phrase_of("%s", wait->certain ? "" : "one or more of ");
    for (size_t first = 0, end = 0; first < wait->missing_count; first = end) {
        idset_t ranks = {0};
        uint32_t job = wait->missing[first].job;
        for (; end < wait->missing_count && wait->missing[end].job == job; end++)
            idset_add(&ranks, wait->missing[end].rank);
        whom = phrase_of("%s%s%s", whom.text, first ? " and " : "",
                         job_describe_ranks(jobs_find(roll->jobs, job), ranks).text);
    }
    return whom;
}

stuck_paths_t roll_list_stuck(const roll_t *roll, const owner_t *owner, const running_job_t *job)
{
    stuck_paths_t list = {0};
    const char *path = file_calls_stuck_path(owner->file_calls);
    if (path)
        *APPEND(list.items, list.count) =
            (struct stuck_path){.path = path, .daemons = idset_of(&(uint32_t){DAEMON_HEAD}, 1)};
    for (size_t i = 0; job && roll->answer && i < roll->answer->stuck_count; i++) {
        const stuck_report_t *stuck = &roll->answer->stuck[i];
        if (stuck->job == job->description->id)
            *APPEND(list.items, list.count) = (struct stuck_path){
                .path = stuck->path, .daemons = idset_of(stuck->daemons, stuck->daemon_count)};
    }
    return list;
}
