#include "test/simulation/promises.h"

void promises_note_host_fault(planned_job_t *job, const platform_t *host, uint64_t statuses)
{
    const mpirun_t *mpirun = job->mpirun;
    bool is_named = host->self - job->first < job->count;
    if (!mpirun->link || !(is_named || job->spawns || (host->world->may_stop && !mpirun->ranks)))
        return;
    job->faults.count++;
    job->faults.last_lost = host->self;
    job->faults.hosts_lost += !host->is_struck;
    *(mpirun->ranks ? &job->faults.losses : &job->faults.fatal) |= statuses;
    job->faults.hit_ranks |= job->spawns || !mpirun->ranks;
    for (uint32_t i = 0; mpirun->ranks && i < job->size; i++) {
        job->faults.hit_ranks |= mpirun->ranks[i].host == host;
        job->faults.hit_running |= mpirun->ranks[i].host == host && !mpirun->ranks[i].has_finished;
    }
}

/* Of the last attempt. A casualty has failed by its script, or has not finished on a lost host. */
typedef struct {
    uint32_t finished, casualties, unjoined_casualties;
    uint32_t at_risk; /* the casualties, and ranks whose end a lost host may not have reported */
} tally_t;

static tally_t count_ranks(const planned_job_t *job)
{
    tally_t tally = {0};
    for (uint32_t i = 0; job->mpirun->ranks && i < job->size; i++) {
        const rank_record_t *rank = &job->mpirun->ranks[i];
        bool is_at_risk = rank->has_failed || rank->host->is_struck;
        tally.finished += rank->has_finished;
        tally.at_risk += is_at_risk;
        tally.casualties += is_at_risk && !rank->has_finished;
        tally.unjoined_casualties += is_at_risk && !rank->has_joined;
    }
    return tally;
}

/* How many attempts the faults and the script can have ended. */
static uint32_t count_failed_attempts(const planned_job_t *job)
{
    if (job->flaw >= FAILS_ALWAYS)
        return UINT32_MAX;
    if (job->flaw == FAILS_ON_ONE_HOST) {
        bool has_spare = job->spare_hosts > 0 && job->faults.hosts_lost == 0 && !job->shares_hosts;
        return has_spare ? MIN(job->options.restarts, 2) : UINT32_MAX;
    }
    bool has_failed = job->flaw == FAILS_ONCE || job->faults.hit_ranks;
    return has_failed ? (job->flaw == FAILS_ONCE) + job->faults.hosts_lost : 0;
}

static bool has_restarted(const planned_job_t *job, uint32_t times)
{
    char words[32];
    snprintf(words, sizeof words, "(restart %u of", times);
    return mpirun_has_said(job->mpirun, words);
}

static bool still_fits(const planned_job_t *job)
{
    uint32_t hosts = 0;
    for (uint32_t i = 0; i < job->count; i++)
        hosts += !job->mpirun->world->hosts[job->first + i].is_struck;
    const job_spec_t *spec = &job->options.spec;
    uint32_t room = !spec->oversubscribe ? job->per_host : spec->hwthread_cpus ? 4 : job->size;
    return hosts * room >= job->size;
}

/* Whether the job was free to end with the failure of a rank or a host. */
static bool may_give_up(const planned_job_t *job, tally_t tally)
{
    uint32_t restarts = job->options.restarts;
    if (job->flaw == CANNOT_START)
        return true;
    if (job->options.options.outlives_ranks)
        return tally.at_risk == job->size || tally.unjoined_casualties > 0;
    return count_failed_attempts(job) > 0 &&
           (restarts == 0 || !still_fits(job) ||
            (count_failed_attempts(job) > restarts && has_restarted(job, restarts)));
}

/* Under ULFM, a crash or an early exit with 0 leaves the status alone. */
static uint64_t lasting_rank_faults(const planned_job_t *job)
{
    uint64_t harmless = status_bit(STATUS_SIGNAL_BASE + SIGSEGV) | status_bit(STATUS_UNFINISHED);
    return job->mpirun->rank_faults & ~(job->options.options.outlives_ranks ? harmless : 0);
}

static const char *judge_success(const planned_job_t *job, tally_t tally)
{
    const mpirun_t *mpirun = job->mpirun;
    bool outlives = job->options.options.outlives_ranks,
         is_plain = !outlives && job->options.restarts == 0;
    if (tally.finished + (outlives ? tally.casualties : 0) < job->size)
        return "although a healthy rank did not finish";
    if (tally.finished == 0 && tally.unjoined_casualties == 0) /* such a rank may exit with 0 */
        return "although all ranks died";
    if ((is_plain && job->faults.hit_running) ||
        (lasting_rank_faults(job) && !(outlives && job->faults.hit_ranks)))
        return "and should have failed";
    if ((is_plain || !job->faults.hit_ranks) && mpirun->lines_read != mpirun->lines_printed)
        return "although output was lost or repeated";
    return NULL;
}

static const char *judge_failure(const planned_job_t *job, tally_t tally)
{
    const mpirun_t *mpirun = job->mpirun;
    uint64_t status = status_bit(mpirun->status), causes = mpirun->rank_faults | job->faults.losses;
    bool outlives = job->options.options.outlives_ranks;
    if (outlives && tally.unjoined_casualties > 0)
        causes |= status_bit(STATUS_UNFINISHED);
    if (status & job->faults.fatal)
        return NULL;
    if (!(status & causes))
        return "for which there is no cause";
    bool has_gone_on = outlives && status & lasting_rank_faults(job) &&
                       tally.finished + tally.casualties == job->size;
    return has_gone_on || job->faults.fatal || may_give_up(job, tally)
               ? NULL
               : "and should have recovered";
}

static const char *judge_words(const planned_job_t *job)
{
    const mpirun_t *mpirun = job->mpirun;
    char host[80];
    snprintf(host, sizeof host, " on %s", fleet_name(&mpirun->world->fleet, job->faults.last_lost));
    if (mpirun->status != 0 && job->faults.count == 0 &&
        !mpirun_has_said(mpirun, mpirun->first_fault))
        return "and did not name the rank that failed";
    if (mpirun->status == STATUS_RUNTIME && job->faults.count == 1 &&
        !mpirun->world->options.standing && !mpirun_has_said(mpirun, host))
        return "and did not name the host that was lost";
    if (job->has_unreachable_spare && mpirun->ranks && !mpirun_has_said(mpirun, "goes on without"))
        return "and did not name the spare that it could not reach";
    if (job->flaw == FAILS_ON_ONE_HOST && mpirun->status == 0 && job->faults.count == 0 &&
        mpirun->restarts_seen > 0 && !mpirun_has_said(mpirun, "replacing"))
        return "and did not say that it had replaced the sick host";
    return NULL;
}

/* A window is 1 MB for each host, but 16 MB in all. Each host may overdraw it by one line. */
static size_t most_output_held(const planned_job_t *job)
{
    return ((size_t) MIN(job->count, 16) << 20) + (size_t) job->count * (FLOOD_LINE_BYTES + 1024);
}

void promises_check_job(const planned_job_t *job, uint32_t number)
{
    const mpirun_t *mpirun = job->mpirun;
    uint32_t failed_attempts = count_failed_attempts(job);
    const char *wrong = NULL;
    if (mpirun->most_held > most_output_held(job))
        wrong = "and the head held too much of its output";
    else if (mpirun->status < 0)
        wrong = job->faults.cut_off_outcome ? NULL : "which is no outcome";
    else if (!job->faults.fatal && failed_attempts < job->options.restarts &&
             has_restarted(job, failed_attempts + 1))
        wrong = "after a restart that had no cause";
    else if (!(wrong =
                   (mpirun->status == 0 ? judge_success : judge_failure)(job, count_ranks(job))))
        wrong = judge_words(job);
    if (wrong)
        world_violate(mpirun->world, "mpirun %u ended with %d, %s", number, mpirun->status, wrong);
}
