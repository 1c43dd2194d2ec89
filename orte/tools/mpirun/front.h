/* mpirun while its job runs: passes stdin and signals to the head, and prints what the head says.
 * The ranks' output does not come this way; the head writes it to our descriptors itself. */
#pragma once

#include "orte/job/submission.h"

/* Takes the socket, and returns the job's status. `head` is the process to wait for afterwards, or
 * 0 for standing daemons. */
int front_run(int fd, pid_t head, const submission_t *submission, double heartbeat_timeout);
