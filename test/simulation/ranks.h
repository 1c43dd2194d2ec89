/* What the stand-ins for ranks, for their tasks and for their PMI server share. */
#pragma once

#include "orte/iof/outlet.h"
#include "orte/platform/tasks.h"
#include "test/simulation/world.h"

typedef struct {
    tasks_t *tasks;
    uint32_t number;
    enum { UNBORN, BUSY, IN_FENCE, IN_CALL, READING, WRITING, DYING, DEAD } state;
    size_t next_word;
    span_t line; /* that it is writing, so many more times */
    int lines_left;
    bool has_started, traps_term, has_had_term;
    int wait_status;
    watch_t *timer;
} rank_t;

struct tasks {
    platform_t *host;
    const job_t *job;
    const tasks_handlers_t *handlers;
    void *context;
    rank_t *ranks;
    uint32_t count, fences_done, fence_bytes;
    bool is_fencing; /* the daemon has been called */
    bool has_stray, input_has_ended;
    outlet_t outlet;
    watch_t *stray_exit;
};

/* ranks.c */
void rank_go_on(rank_t *rank, double seconds);
void rank_die(rank_t *rank, int wait_status);
/* Has a rank that is in the state `from` go on, or exit if the reply is a failure. */
void rank_resume(rank_t *rank, unsigned from, const reply_t *reply);
void rank_note_fault(const rank_t *rank, int status);
/* NULL at the end of the script. */
const char *rank_next_word(rank_t *rank);
/* The callback of its timer. */
void rank_take_step(void *context);
void ranks_resume_writing(tasks_t *tasks);

/* pmi_server.c */
void server_notify(const rank_t *rank, unsigned kind, int code);
/* `rank` is NULL for a fence. */
void server_call_daemon(tasks_t *tasks, rank_t *rank, message_t request);
void server_review_fence(tasks_t *tasks);
/* Replies that are still to come find no tasks. */
void server_forget_tasks(const tasks_t *tasks);
