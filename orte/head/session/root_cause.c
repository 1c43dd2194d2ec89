/* Keeps at most one failure for each attempt, and the exit status comes from that failure alone.
 * The first failure is kept, and a later one replaces it only while it is PENDING and
 * errmgr_outranks prefers the later, or blame.c finds that another rank failed first. So the status
 * does not change once the user has been told the cause. The one exception is lost output, which
 * replaces any root cause whose status is 0. */
#include "orte/head/session/root_cause.h"

#include "opal/util/text.h"
#include "orte/head/session/blame.h"
#include "orte/head/session/errmgr.h"

struct root_cause {
    connection_t *connection;
    const head_parts_t *head;
    const stderr_notes_t *notes;
    enum { NONE, PENDING, ANNOUNCED, TOLERATED, TOLERATED_THEN_FAILED } state;
    failure_t failure;
    uint32_t job_number;
    failure_t first_death;   /* its detail is NULL until there is one */
    idset_t unstarted_hosts; /* further hosts where ranks could not be started */
    failed_ranks_t exits;    /* while the cause is PENDING */
};

static bool is_pending_death(const root_cause_t *root_cause)
{
    return root_cause->state == PENDING && errmgr_is_rank_death(&root_cause->failure);
}

static void note_exit(root_cause_t *root_cause, failed_rank_t exit)
{
    exit.time = loop_now(root_cause->head->loop);
    if (is_pending_death(root_cause) && errmgr_is_rank_death(&exit.failure))
        failed_ranks_add(&root_cause->exits, exit);
}

static void on_late_failure(void *context, message_t *report)
{
    root_cause_t *root_cause = context;
    const running_job_t *job = jobs_find(root_cause->head->jobs, report->job);
    note_exit(
        root_cause,
        (failed_rank_t){.failure = report->failure, .job_number = job->number, .is_late = true});
}

root_cause_t *root_cause_create(const head_parts_t *head, const owner_t *owner,
                                const stderr_notes_t *notes)
{
    static const handler_t reports[] = {{MSG_LATE_FAILURE, on_late_failure}, {0}};
    root_cause_t *root_cause = NEW(root_cause_t);
    *root_cause = (root_cause_t){.connection = owner->connection, .head = head, .notes = notes};
    dispatcher_add(owner->reports, reports, root_cause);
    return root_cause;
}

void root_cause_reset(root_cause_t *root_cause)
{
    failure_clear(&root_cause->failure);
    failure_clear(&root_cause->first_death);
    idset_clear(&root_cause->unstarted_hosts);
    failed_ranks_clear(&root_cause->exits);
    root_cause->state = NONE;
}

void root_cause_destroy(root_cause_t *root_cause)
{
    root_cause_reset(root_cause);
    free(root_cause);
}

static void tell(const root_cause_t *root_cause, const failure_t *failure, uint32_t job_number)
{
    connection_tell(root_cause->connection, "%s",
                    failure_describe(failure, root_cause->head->fleet, job_number).text);
}

static void adopt(root_cause_t *root_cause, const failure_t *failure, uint32_t job_number,
                  unsigned state)
{
    failure_t copy = failure_copy(failure);
    failure_clear(&root_cause->failure);
    root_cause->state = state;
    root_cause->failure = copy;
    root_cause->job_number = job_number;
}

void root_cause_consider(root_cause_t *root_cause, const failure_t *failure, uint32_t job_number)
{
    /* MPI_Abort with 0 is no success if output has been lost. */
    bool spoils_success = failure->kind == FAILURE_OUTPUT && root_cause_status(root_cause) == 0;
    if (root_cause->state == NONE || spoils_success ||
        (root_cause->state == PENDING &&
         errmgr_outranks(failure, &root_cause->failure,
                         root_cause->head->fleet->scheduler != NULL))) {
        adopt(root_cause, failure, job_number, PENDING);
    } else if (root_cause->state == TOLERATED) {
        tell(root_cause, failure, job_number);
        root_cause->state = TOLERATED_THEN_FAILED;
    } else if (failure->kind == FAILURE_NOT_STARTED &&
               root_cause->failure.kind == FAILURE_NOT_STARTED &&
               failure->host != root_cause->failure.host) {
        idset_add(&root_cause->unstarted_hosts, failure->host);
    }
    note_exit(root_cause, (failed_rank_t){.failure = *failure, .job_number = job_number});
}

void root_cause_tolerate(root_cause_t *root_cause, const failure_t *failure, uint32_t job_number)
{
    tell(root_cause, failure, job_number);
    if (root_cause->state == NONE)
        adopt(root_cause, failure, job_number, TOLERATED);
}

/* Output that was lost with a host spoils the exit status, though the other ranks go on. */
static void check_output(root_cause_t *root_cause, const failure_t *loss, const running_job_t *job)
{
    idset_t cut = job_list_cut_output(job, loss->host);
    if (cut.count == 0)
        return;
    phrase_t what = phrase_of("%s, and with it the end of the output of %s",
                              failure_describe(loss, root_cause->head->fleet, job->number).text,
                              job_describe_ranks(job, cut).text);
    root_cause_tolerate(
        root_cause,
        &(failure_t){.kind = FAILURE_OUTPUT, .status = STATUS_RUNTIME, .detail = what.text},
        job->number);
}

void root_cause_survive(root_cause_t *root_cause, const failure_t *failure, running_job_t *job)
{
    if (failure_is_of_host(failure))
        check_output(root_cause, failure, job);
    idset_t dead = job_note_deaths(job, failure);
    if (dead.count == 0)
        return;
    uint32_t left = job_count_survivors(job);
    phrase_t what = failure_describe(failure, root_cause->head->fleet, job->number),
             who = job_describe_ranks(job, dead);
    if (failure_is_of_host(failure))
        what = phrase_of("%s, and with it %s", what.text, who.text);
    if (left > 0)
        connection_tell(root_cause->connection, "%s; the job goes on with %u rank%s", what.text,
                        left, plural(left));
    else
        connection_tell(root_cause->connection, "%s; no rank is left", what.text);
    if (!root_cause->first_death.detail && job->number == 1)
        root_cause->first_death = failure_copy(failure);
    if (root_cause->state == NONE && errmgr_spoils_survival(failure))
        adopt(root_cause, failure, job->number, TOLERATED);
    else if (root_cause->state == NONE && left == 0 && job->number == 1)
        adopt(root_cause, &root_cause->first_death, job->number, TOLERATED);
}

const failure_t *root_cause_failure(const root_cause_t *root_cause)
{
    return root_cause->state == NONE ? NULL : &root_cause->failure;
}

void root_cause_settle(root_cause_t *root_cause)
{
    if (!is_pending_death(root_cause))
        return;
    failed_ranks_t order = blame_order(&root_cause->exits, root_cause->notes);
    if (order.count > 0 && errmgr_may_shift_blame(&root_cause->failure, &order.items->failure))
        adopt(root_cause, &order.items->failure, order.items->job_number, PENDING);
    failed_ranks_clear(&order);
}

static void tell_of_others(const root_cause_t *root_cause)
{
    failed_ranks_t order = blame_order(&root_cause->exits, root_cause->notes);
    phrase_t others = blame_describe_others(&order, &root_cause->failure, root_cause->head->fleet);
    if (*others.text)
        connection_tell(root_cause->connection, "%s", others.text);
    failed_ranks_clear(&order);
}

static void quote_stderr(const root_cause_t *root_cause)
{
    const failure_t *failure = &root_cause->failure;
    char *lines =
        stderr_notes_quote(root_cause->notes, (proc_t){.job = failure->job, .rank = failure->rank});
    if (lines)
        connection_tell(root_cause->connection, "the stderr of rank %u ends with:%s", failure->rank,
                        lines);
    free(lines);
}

void root_cause_announce(root_cause_t *root_cause)
{
    root_cause_settle(root_cause);
    if (root_cause->state == PENDING) {
        tell(root_cause, &root_cause->failure, root_cause->job_number);
        if (is_pending_death(root_cause))
            tell_of_others(root_cause);
        if (failure_subject(&root_cause->failure) == SUBJECT_RANK)
            quote_stderr(root_cause);
        root_cause->state = ANNOUNCED;
    }
    if (root_cause->unstarted_hosts.count > 0)
        connection_tell(
            root_cause->connection, "ranks could not be started on %s either",
            fleet_phrase(root_cause->head->fleet, idset_take(&root_cause->unstarted_hosts)).text);
}

int root_cause_status(const root_cause_t *root_cause)
{
    return root_cause->state == NONE ? 0 : failure_exit_status(&root_cause->failure);
}

bool root_cause_lets_others_save(const root_cause_t *root_cause)
{
    return (root_cause->state == PENDING || root_cause->state == ANNOUNCED) &&
           errmgr_lets_others_save(&root_cause->failure);
}

uint32_t root_cause_job_number(const root_cause_t *root_cause)
{
    return root_cause->job_number;
}
