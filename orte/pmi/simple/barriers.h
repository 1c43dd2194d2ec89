/* The collectives of PMI-1 and PMI-2. Each waits for its members on this host, and then becomes one
 * fence among their daemons. */
#pragma once

#include "orte/pmi/simple/space.h"

typedef struct barrier barrier_t;

/* A barrier's members on this host. */
typedef struct {
    space_t *space;
    bool is_whole_job;
    idset_t ranks;        /* rising */
    request_t **requests; /* of each rank, or NULL until it has entered */
    uint64_t key_mark;    /* for keys_contribute */
} members_t;

/* What a barrier carries from host to host. */
typedef struct {
    bytes_t *(*contribute)(members_t *members);
    /* Comes before the requests are finished, and may add to their commands. False if the result
     * is damaged. */
    bool (*take_result)(members_t *members, span_t result);
} exchange_t;

/* The members' keys. */
extern const exchange_t key_exchange;

/* Takes the request, and finishes it when all have entered with the same purpose and the same
 * ranks. Those are rising, and include the client's; NULL stands for the whole job. */
void barrier_enter(request_t *request, const char *purpose, const idset_t *ranks,
                   const exchange_t *exchange);

/* Adds the barriers that some members on this host have entered, and others have not. */
void barriers_describe(const space_t *space, roll_answer_t *roll);
void barriers_destroy(space_t *space);
