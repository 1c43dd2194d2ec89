/* One mpirun, from its submission to its status. session.c has its life as a table. */
#pragma once

#include "orte/head/session/job_set.h"

typedef struct session session_t;

typedef struct {
    /* The session has learnt that the scheduler is ending the allocation, which holds for all
     * sessions. */
    void (*revoked)(void *context, const allocation_state_t *allocation);
    /* Whether the head's own query about the allocation is pending. Call session_review when the
     * answer has come. */
    bool (*is_consulting)(void *context);
    /* The handler must destroy the session, and give its client the status. */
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

/* The scheduler has sent this signal to a daemon. */
void session_note_signal(session_t *session, int number);
/* Fails the session's jobs that have ranks on the lost host. */
void session_lose_host(session_t *session, const failure_t *why);
/* The fleet is stopping. */
void session_stop(session_t *session, const failure_t *why);
void session_revoke(session_t *session, const failure_t *why, double grace);
