/* The calls in which the head reads the files of one mpirun. They run off the loop, and the user is
 * told which path a call is stuck on. */
#pragma once

#include "opal/sys/blocking.h"
#include "orte/head/connection.h"

typedef struct file_calls file_calls_t;

/* Borrows the name and the connection. */
file_calls_t *file_calls_create(loop_t *loop, const char *host_name, connection_t *connection,
                                double warn_after);
void file_calls_destroy(file_calls_t *calls);

/* As call_start. */
bool file_calls_start(file_calls_t *calls, const call_type_t *type, void *data, void *owner,
                      problem_t *problem);
/* Stops waiting for every open call. */
void file_calls_abandon(file_calls_t *calls);
/* As call_stuck_path, for the oldest call that is stuck. */
const char *file_calls_stuck_path(const file_calls_t *calls);
