#include "orte/head/verdict.h"

#include "orte/head/errmgr.h"

struct verdict {
    connection_t *connection;
    const fleet_t *fleet;
    enum { NONE, PENDING, ANNOUNCED, TOLERATED, TOLERATED_THEN_FAILED } state;
    failure_t failure;
    uint32_t job_number;
};

verdict_t *verdict_create(connection_t *connection, const fleet_t *fleet)
{
    return xmemdup(&(verdict_t){connection, .fleet = fleet}, sizeof(verdict_t));
}

void verdict_destroy(verdict_t *verdict)
{
    failure_clear(&verdict->failure);
    free(verdict);
}

static void tell(const verdict_t *verdict, const failure_t *failure, uint32_t job_number)
{
    char *text = failure_describe(failure, verdict->fleet, job_number);
    connection_tell(verdict->connection, "%s", text);
    free(text);
}

static void adopt(verdict_t *verdict, const failure_t *failure, uint32_t job_number, unsigned state)
{
    failure_t copy = failure_copy(failure);
    failure_clear(&verdict->failure);
    *verdict = (verdict_t){verdict->connection, verdict->fleet, state, copy, job_number};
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
    }
}

void verdict_tolerate(verdict_t *verdict, const failure_t *failure, uint32_t job_number)
{
    tell(verdict, failure, job_number);
    if (verdict->state == NONE)
        adopt(verdict, failure, job_number, TOLERATED);
}

void verdict_announce(verdict_t *verdict)
{
    if (verdict->state != PENDING)
        return;
    tell(verdict, &verdict->failure, verdict->job_number);
    verdict->state = ANNOUNCED;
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
