/* What went wrong, as data. head/session/errmgr.c decides what follows from it; this module gives
 * it an exit status and puts it into words. */
#pragma once

#include "opal/util/codec.h"
#include "orte/proto/fleet.h"

/* The comments name the fields that a kind uses, besides `job`. `job` is 0 for a failure of the
 * fleet. */
typedef enum {
    /* Of a rank on `host` */
    FAILURE_NOT_STARTED,       /* status, detail; the rank may be RANK_ALL */
    FAILURE_EXIT,              /* status */
    FAILURE_EXIT_IN_MPI,       /* status, which may be 0: it had not finalized */
    FAILURE_EXIT_MAYBE_IN_MPI, /* with 0; it may have finalized, and have skipped the exit handler
                              that says so */
    FAILURE_SIGNAL,            /* signal; detail may tell of its core, or of a lack of memory */
    FAILURE_ABORT,             /* status is the code given to MPI_Abort */
    FAILURE_LEFT_EARLY, /* status or signal; it ended while others needed it, as detail says */
    FAILURE_HANG,       /* detail is the time without progress; with no culprit, RANK_ALL on
                           DAEMON_UNKNOWN */
    FAILURE_ERROR, /* it had reported an error, but was ended before it could exit; status is that
                      of the rank that did exit */

    /* Of a job */
    FAILURE_SERVICE, /* host, status, detail: its PMI server or its collectives have failed */
    FAILURE_REFUSED, /* status, detail: the job cannot be run as specified */
    FAILURE_STUCK,   /* detail */
    FAILURE_OUTPUT,  /* status, detail */
    FAILURE_TIMEOUT, /* detail is the time allowed */

    /* Of the fleet */
    FAILURE_NO_DAEMON,      /* host, detail */
    FAILURE_HOST_LOST,      /* host, detail */
    FAILURE_DAEMON_STOPPED, /* host, signal, status */
    FAILURE_LAUNCH,         /* status, detail: the fleet as a whole cannot be used */

    /* From outside */
    FAILURE_INTERRUPT,   /* signal */
    FAILURE_CLIENT_GONE, /* mpirun */
    FAILURE_DVM_STOPPED,
    FAILURE_REVOKED, /* status, detail: the scheduler is ending the job */

    FAILURE_KINDS
} failure_kind_t;

typedef struct {
    failure_kind_t kind;
    uint32_t job, rank, host;
    int status, signal;
    const char *detail; /* borrowed; may be NULL */
} failure_t;

typedef void failure_fn(void *context, const failure_t *failure);

/* Sets `status` or `signal`. */
failure_t failure_of_process(failure_kind_t kind, int wait_status);
/* Borrows the problem's text. */
failure_t failure_of_problem(failure_kind_t kind, const problem_t *problem);

/* A copy owns its detail, until it is cleared. */
failure_t failure_copy(const failure_t *failure);
void failure_clear(failure_t *failure);

typedef enum {
    SUBJECT_RANK,
    SUBJECT_JOB_ON_HOST,
    SUBJECT_JOB,
    SUBJECT_HOST,
    SUBJECT_FLEET,
    SUBJECT_OUTSIDE, /* somebody has ended the job */
} subject_t;

/* What has failed. */
subject_t failure_subject(const failure_t *failure);
/* As a job's record names it. */
const char *failure_kind_name(const failure_t *failure);

static inline bool failure_is_of_host(const failure_t *failure)
{
    return failure_subject(failure) == SUBJECT_HOST;
}

int failure_exit_status(const failure_t *failure);
/* `job_number` counts the jobs of one mpirun from 1. */
phrase_t failure_describe(const failure_t *failure, const fleet_t *fleet, uint32_t job_number);

void code_failure(codec_t *codec, failure_t *failure);
