#include "orte/proto/failure.h"

#include <signal.h>
#include <sys/wait.h>

#include "opal/util/text.h"
#include "orte/job/job.h"

static const struct {
    const char *name;
    subject_t subject;
} kinds[FAILURE_KINDS] = {
    [FAILURE_NOT_STARTED] = {"not_started", SUBJECT_RANK},
    [FAILURE_EXIT] = {"exit", SUBJECT_RANK},
    [FAILURE_EXIT_IN_MPI] = {"exit_without_finalize", SUBJECT_RANK},
    [FAILURE_EXIT_MAYBE_IN_MPI] = {"exit_without_finalize", SUBJECT_RANK},
    [FAILURE_SIGNAL] = {"signal", SUBJECT_RANK},
    [FAILURE_ABORT] = {"abort", SUBJECT_RANK},
    [FAILURE_LEFT_EARLY] = {"absent", SUBJECT_RANK},
    [FAILURE_HANG] = {"hang", SUBJECT_RANK},
    [FAILURE_ERROR] = {"error", SUBJECT_RANK},
    [FAILURE_SERVICE] = {"service", SUBJECT_JOB_ON_HOST},
    [FAILURE_REFUSED] = {"request", SUBJECT_JOB},
    [FAILURE_STUCK] = {"stuck", SUBJECT_JOB},
    [FAILURE_OUTPUT] = {"output", SUBJECT_JOB},
    [FAILURE_TIMEOUT] = {"timeout", SUBJECT_JOB},
    [FAILURE_NO_DAEMON] = {"no_daemon", SUBJECT_HOST},
    [FAILURE_HOST_LOST] = {"host_lost", SUBJECT_HOST},
    [FAILURE_DAEMON_STOPPED] = {"daemon_stopped", SUBJECT_HOST},
    [FAILURE_LAUNCH] = {"launch", SUBJECT_FLEET},
    [FAILURE_INTERRUPT] = {"interrupt", SUBJECT_OUTSIDE},
    [FAILURE_CLIENT_GONE] = {"mpirun_gone", SUBJECT_OUTSIDE},
    [FAILURE_DVM_STOPPED] = {"dvm_stopped", SUBJECT_OUTSIDE},
    [FAILURE_REVOKED] = {"revoked", SUBJECT_OUTSIDE},
};

subject_t failure_subject(const failure_t *failure)
{
    return kinds[failure->kind].subject;
}

const char *failure_kind_name(const failure_t *failure)
{
    return kinds[failure->kind].name;
}

failure_t failure_of_process(failure_kind_t kind, int wait_status)
{
    return WIFSIGNALED(wait_status) ? (failure_t){.kind = kind, .signal = WTERMSIG(wait_status)}
                                    : (failure_t){.kind = kind, .status = WEXITSTATUS(wait_status)};
}

failure_t failure_of_problem(failure_kind_t kind, const problem_t *problem)
{
    return (failure_t){.kind = kind, .status = problem->status, .detail = problem->text};
}

failure_t failure_copy(const failure_t *failure)
{
    failure_t copy = *failure;
    copy.detail = xstrdup(failure->detail ? failure->detail : "");
    return copy;
}

void failure_clear(failure_t *failure)
{
    free((char *) failure->detail);
    *failure = (failure_t){0};
}

int failure_exit_status(const failure_t *failure)
{
    int low_byte = (int) ((unsigned) failure->status % 256);
    switch (failure->kind) {
    case FAILURE_SIGNAL:
    case FAILURE_INTERRUPT:
        return STATUS_SIGNAL_BASE + failure->signal;
    case FAILURE_ABORT:
        return low_byte == 0 && failure->status != 0 ? 1 : low_byte;
    case FAILURE_EXIT_IN_MPI:
        return low_byte ? low_byte : STATUS_UNFINISHED;
    case FAILURE_LEFT_EARLY:
    case FAILURE_STUCK:
        return STATUS_UNFINISHED;
    case FAILURE_HANG:
    case FAILURE_TIMEOUT:
        return STATUS_TIMEOUT;
    default:
        return low_byte ? low_byte : STATUS_RUNTIME;
    }
}

static void describe_rank(FILE *out, const failure_t *failure)
{
    if (failure->kind == FAILURE_HANG) {
        fprintf(out, "%s, which was ended after %s without progress (--hang-timeout)",
                failure->rank == RANK_ALL ? "all ranks waited in a hung job"
                                          : "has likely hung the job",
                failure->detail);
        return;
    }
    if (failure->kind == FAILURE_NOT_STARTED)
        fputs(failure->detail, out);
    else if (failure->kind == FAILURE_ABORT)
        fprintf(out, "called MPI_Abort with code %d", failure->status);
    else if (failure->kind == FAILURE_ERROR)
        fputs("reported an error, and was ended before it could exit", out);
    else
        fputs(describe_wait_status(W_EXITCODE(failure->status & 0xff, failure->signal)), out);
    if (failure->kind == FAILURE_LEFT_EARLY)
        fprintf(out, " %s", failure->detail);
    else if (failure->kind == FAILURE_EXIT_IN_MPI && failure->status == 0)
        fputs(" without calling MPI_Finalize", out);
    else if (failure->kind != FAILURE_NOT_STARTED && failure->detail && *failure->detail)
        fprintf(out, "; %s", failure->detail);
    else if (failure->signal == SIGKILL)
        fputs(", not by us (was the host out of memory?)", out);
}

static void describe_other(FILE *out, const failure_t *failure, const char *host)
{
    const char *detail = failure->detail;
    switch (failure->kind) {
    case FAILURE_SERVICE:
        fprintf(out, "on %s: %s", host, detail);
        break;
    case FAILURE_TIMEOUT:
        fprintf(out, "the job was ended after %s, by --timeout or MPIEXEC_TIMEOUT", detail);
        break;
    case FAILURE_NO_DAEMON:
        fprintf(out, "cannot start a daemon on %s: %s", host, detail);
        break;
    case FAILURE_HOST_LOST:
        fprintf(out, "lost the daemon on %s: %s", host, detail);
        break;
    case FAILURE_DAEMON_STOPPED:
        fprintf(out, "the daemon on %s was told to stop, with %s", host,
                signal_name(failure->signal));
        break;
    case FAILURE_INTERRUPT:
        fprintf(out, "got %s, so the job was ended", signal_name(failure->signal));
        break;
    case FAILURE_CLIENT_GONE:
        fputs("mpirun has gone", out);
        break;
    case FAILURE_DVM_STOPPED:
        fputs("the standing daemons were stopped, so the job was ended", out);
        break;
    default:
        fputs(detail, out);
    }
}

phrase_t failure_describe(const failure_t *failure, const fleet_t *fleet, uint32_t job_number)
{
    const char *host = failure->host < fleet->size ? fleet_name(fleet, failure->host) : "a host";
    draft_t draft;
    FILE *out = draft_open(&draft);
    bool is_of_rank = failure_subject(failure) == SUBJECT_RANK;
    if (job_number > 1 && (is_of_rank || failure->kind == FAILURE_SERVICE) &&
        failure->kind != FAILURE_LEFT_EARLY)
        fprintf(out, "in spawned job %u, ", job_number);
    if (job_number > 1 && failure->kind == FAILURE_LEFT_EARLY)
        fprintf(out, "rank %u of spawned job %u on %s ", failure->rank, job_number, host);
    else if (is_of_rank && failure->rank != RANK_ALL)
        fprintf(out, "rank %u on %s ", failure->rank, host);
    if (is_of_rank)
        describe_rank(out, failure);
    else
        describe_other(out, failure, host);
    return phrase_take(draft_close(&draft));
}

void code_failure(codec_t *codec, failure_t *failure)
{
    CODE_ENUM(codec, failure->kind, FAILURE_KINDS);
    code_u32(codec, &failure->job);
    code_u32(codec, &failure->rank);
    code_u32(codec, &failure->host);
    code_int(codec, &failure->status);
    code_below(codec, (uint32_t *) &failure->signal, NSIG);
    code_text(codec, &failure->detail);
}
