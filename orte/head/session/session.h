/* One mpirun, from its submission to its status. session.c has its life as a table. */
#pragma once

#include "orte/head/session/job_set.h"

typedef struct session session_t;

typedef struct {
    /* It has learnt that the scheduler is ending the allocation, which holds for all sessions. */
    void (*revoked)(void *context, const allocation_state_t *allocation);
    /* Whether an answer about that is on its way to somebody else. Call session_review when it has
     * come. */
    bool (*is_consulting)(void *context);
    /* It must be destroyed now, and its client be given the status. */
    void (*finished)(void *context, int status);
} session_handlers_t;

/* Takes the submission, and queues its job. */
session_t *session_create(const head_parts_t *head, connection_t *connection,
                          submission_t *submission, const session_handlers_t *handlers,
                          void *context);
void session_destroy(session_t *session);

void session_review(session_t *session);

/* As if its user had sent mpirun the signal, which is never taken for a scheduler's. SIGKILL ends
 * the ranks at once. */
void session_kill(session_t *session, int number);
void session_note_client_gone(session_t *session);

/* The scheduler has sent this to a daemon. */
void session_note_signal(session_t *session, int number);
/* That is a failure of those of its jobs that have ranks there. */
void session_lose_host(session_t *session, const failure_t *why);
/* The fleet is stopping. */
void session_stop(session_t *session, const failure_t *why);
void session_revoke(session_t *session, const failure_t *why, double grace);
