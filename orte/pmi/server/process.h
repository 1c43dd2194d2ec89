/* A process in which libpmix serves some of a standing daemon's jobs.
 *
 * libpmix loses memory for each job, in proportion to the job's size, and only the end of its
 * process gives that back. A crash in it also spares the daemon this way.
 *
 * The daemon makes the socket that ranks dial, and starts `rollcalld --pmix-server` when the first
 * does. That has a link to the daemon as its stdin and the socket as its stdout, and exits when the
 * link closes. The daemon keeps the socket, so that it can start another after a crash, and kills
 * one that does not echo its heartbeats. pool.c chooses servers, proxy.c is one as the daemon sees
 * it, and process.c is the other end.
 */
#pragma once

#include "opal/util/loop.h"

#define SERVER_OPTION "--pmix-server"

/* Makes this process a server, until the loop stops. Returns its exit status. */
int server_process_run(loop_t *loop);
