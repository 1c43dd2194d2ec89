/* A trial is one timed run of collectives among the daemons alone, for `rollcall bench`. */
#pragma once

#include "orte/proto/envelope.h"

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

typedef struct {
    uint64_t messages, bytes;
} traffic_t;

/* Of all the timed rounds, on some of the daemons. Zero is that of none. */
typedef struct {
    double seconds; /* the longest that any took */
    traffic_t sent;
    uint32_t steps;
    uint32_t busiest_daemon;
    traffic_t busiest; /* sent and received */
    uint32_t routes;   /* a bit for each that carried a message */
} trial_result_t;

void code_trial(codec_t *codec, trial_t *trial);
void code_trial_result(codec_t *codec, trial_result_t *result);
void trial_result_merge(trial_result_t *whole, const trial_result_t *part);
