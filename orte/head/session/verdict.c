#include "orte/head/session/verdict.h"

#include "opal/util/text.h"
#include "orte/head/session/errmgr.h"

struct verdict {
    connection_t *connection;
    const fleet_t *fleet;
    enum { NONE, PENDING, ANNOUNCED, TOLERATED, TOLERATED_THEN_FAILED } state;
    failure_t failure;
    uint32_t job_number;
    failure_t first_death;   /* its detail is NULL until there is one */
    idset_t unstarted_hosts; /* others where ranks could not be started either */
};

verdict_t *verdict_create(connection_t *connection, const fleet_t *fleet)
{
    return xmemdup(&(verdict_t){connection, .fleet = fleet}, sizeof(verdict_t));
}

void verdict_reset(verdict_t *verdict)
{
    failure_clear(&verdict->failure);
    failure_clear(&verdict->first_death);
    idset_clear(&verdict->unstarted_hosts);
    verdict->state = NONE;
}

void verdict_destroy(verdict_t *verdict)
{
    verdict_reset(verdict);
    free(verdict);
}

static void tell(const verdict_t *verdict, const failure_t *failure, uint32_t job_number)
{
    connection_tell(verdict->connection, "%s",
                    failure_describe(failure, verdict->fleet, job_number).text);
}

static void adopt(verdict_t *verdict, const failure_t *failure, uint32_t job_number, unsigned state)
{
    failure_t copy = failure_copy(failure);
    failure_clear(&verdict->failure);
    verdict->state = state;
    verdict->failure = copy;
    verdict->job_number = job_number;
}

void verdict_consider(verdict_t *verdict, const failure_t *failure, uint32_t job_number)
{
    /* MPI_Abort with 0 is no success if output has been lost. */
    bool spoils_success = failure->kind == FAILURE_OUTPUT && verdict_status(verdict) == 0;
    if (verdict->state == NONE || spoils_success ||
        (verdict->state == PENDING &&
         errmgr_outranks(failure, &verdict->failure, verdict->fleet->scheduler != NULL))) {
        adopt(verdict, failure, job_number, PENDING);
    } else if (verdict->state == TOLERATED) {
        tell(verdict, failure, job_number);
        verdict->state = TOLERATED_THEN_FAILED;
    } else if (failure->kind == FAILURE_NOT_STARTED &&
               verdict->failure.kind == FAILURE_NOT_STARTED &&
               failure->host != verdict->failure.host) {
        idset_add(&verdict->unstarted_hosts, failure->host);
    }
}

void verdict_tolerate(verdict_t *verdict, const failure_t *failure, uint32_t job_number)
{
    tell(verdict, failure, job_number);
    if (verdict->state == NONE)
        adopt(verdict, failure, job_number, TOLERATED);
}

/* The others go on, but the job can no longer succeed. */
static void check_output(verdict_t *verdict, const failure_t *loss, const running_job_t *job)
{
    idset_t cut = job_list_cut_output(job, loss->host);
    if (cut.count == 0)
        return;
    phrase_t what = phrase_of("%s, and with it the end of the output of %s",
                              failure_describe(loss, verdict->fleet, job->number).text,
                              job_describe_ranks(job, cut).text);
    verdict_tolerate(verdict,
                     &(failure_t){FAILURE_OUTPUT, .status = STATUS_RUNTIME, .detail = what.text},
                     job->number);
}

void verdict_survive(verdict_t *verdict, const failure_t *failure, running_job_t *job)
{
    if (failure_is_of_host(failure))
        check_output(verdict, failure, job);
    idset_t dead = job_note_deaths(job, failure);
    if (dead.count == 0)
        return;
    uint32_t left = job_count_survivors(job);
    phrase_t what = failure_describe(failure, verdict->fleet, job->number),
             who = job_describe_ranks(job, dead);
    if (failure_is_of_host(failure))
        what = phrase_of("%s, and with it %s", what.text, who.text);
    if (left > 0)
        connection_tell(verdict->connection, "%s; the job goes on with %u rank%s", what.text, left,
                        plural(left));
    else
        connection_tell(verdict->connection, "%s; no rank is left", what.text);
    if (!verdict->first_death.detail && job->number == 1)
        verdict->first_death = failure_copy(failure);
    if (verdict->state == NONE && errmgr_spoils_survival(failure))
        adopt(verdict, failure, job->number, TOLERATED);
    else if (verdict->state == NONE && left == 0 && job->number == 1)
        adopt(verdict, &verdict->first_death, job->number, TOLERATED);
}

const failure_t *verdict_failure(const verdict_t *verdict)
{
    return verdict->state == NONE ? NULL : &verdict->failure;
}

void verdict_announce(verdict_t *verdict)
{
    if (verdict->state == PENDING) {
        tell(verdict, &verdict->failure, verdict->job_number);
        verdict->state = ANNOUNCED;
    }
    if (verdict->unstarted_hosts.count > 0)
        connection_tell(verdict->connection, "ranks could not be started on %s either",
                        fleet_phrase(verdict->fleet, idset_take(&verdict->unstarted_hosts)).text);
}

int verdict_status(const verdict_t *verdict)
{
    return verdict->state == NONE ? 0 : failure_exit_status(&verdict->failure);
}

bool verdict_lets_others_save(const verdict_t *verdict)
{
    return (verdict->state == PENDING || verdict->state == ANNOUNCED) &&
           errmgr_lets_others_save(&verdict->failure);
}

uint32_t verdict_job_number(const verdict_t *verdict)
{
    return verdict->job_number;
}
