/* A trial is one timed run of collectives among the daemons alone, for `rollcall bench`. */
#pragma once

#include "orte/daemon/collectives.h"
#include "orte/proto/envelope.h"
#include "orte/proto/question.h"

enum { MOST_TRIAL_ROUNDS = 1000, LONGEST_TRIAL_BURST = 64 };

typedef struct {
    /* NULL measures the network instead. In each round the first daemon then sends the last a burst
     * of messages, of which one has the bytes, and gets one back. */
    char *component;
    grpcomm_operation_t operation;
    uint32_t bytes; /* from each daemon */
    uint32_t burst;
    uint32_t rounds; /* back to back */
} trial_t;

/* Of all the timed rounds, on some of the daemons. Zero is that of none. */
typedef struct {
    double seconds; /* the longest that any took */
    traffic_t sent;
    uint32_t steps;
    uint32_t busiest_daemon;
    traffic_t busiest; /* sent and received */
    uint32_t routes;   /* a bit for each that carried a message */
} trial_result_t;

typedef struct {
    trial_result_t result;
    host_notes_t failures, warnings;
} trial_answer_t;

extern const question_type_t trial_question;

/* Between `rollcall bench` and the head that it has started. */
#define BENCH_MESSAGES(ROW)                                                                        \
    ROW(MSG_BENCH, UNNUMBERED, NULL)                                                               \
    ROW(MSG_BENCH_READY, UNNUMBERED, code_member_count) /* a uint32_t */                           \
    ROW(MSG_TRIAL, UNNUMBERED, code_trial_body)         /* a trial_t */                            \
    ROW(MSG_TRIED, UNNUMBERED, code_tried)              /* a tried_t */
BENCH_MESSAGES(DECLARE_MESSAGE)

typedef struct {
    trial_result_t result;
    const char *failure; /* empty if there is none */
} tried_t;
