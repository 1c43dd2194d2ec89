/* Runs the real grpcomm base and a real component, once for each daemon, in a modelled network. */
#pragma once

#include <stdio.h>

#include "orte/mca/grpcomm/base/grpcomm.h"
#include "orte/sim/network.h"

typedef struct {
    uint32_t size; /* of each group */
    grpcomm_operation_t operation;
    uint32_t bytes;      /* from each member; the most, if `uneven` */
    bool uneven;         /* most contributions are small or empty */
    uint32_t groups;     /* running at once */
    uint32_t bystanders; /* further daemons: each group is a random subset of them all */
    uint32_t rounds;     /* back to back, in each group */
    uint64_t seed;

    network_model_t network;
    uint32_t scattered_switches; /* so many, with each daemon under one at random; or 0 */

    /* In seconds. */
    double skew;   /* members start at random times up to this */
    double jitter; /* added to each message at random, which reorders them */
    double lag;    /* one member waits this long before each of its collectives */

    bool duplicates;   /* some messages arrive twice */
    bool loses_member; /* one member dies at a random moment */
    bool real_bytes;   /* encode each message and compare each byte, not only fingerprints */

    uint64_t most_messages; /* after which the run is cut short; 0 for no limit */
    FILE *trace;            /* gets a timeline in the Trace Event format, or is NULL */
    void (*progress)(void *context, uint64_t messages);
    void *context;
} scenario_t;

typedef struct {
    bool verified, was_cut_short;
    char failure[1024];
    uint64_t messages, bytes;
    uint32_t steps; /* the longest chain of messages */
    uint32_t busiest_daemon;
    uint64_t busiest_messages, busiest_bytes; /* sent and received */
    double seconds;
} outcome_t;

/* One allgather of 1 KiB each, on 10 Gbit/s Ethernet. */
scenario_t scenario_default(uint32_t size);

/* The least time that any algorithm could take, in seconds. */
double scenario_bound(const scenario_t *scenario);
outcome_t simulate(const grpcomm_choice_t *choice, const scenario_t *scenario);
