/* An annex is a process in which libpmix serves some of a standing daemon's jobs.
 *
 * libpmix loses memory for each job, in proportion to the job's size, and only the end of its
 * process gives that back. A crash in it also spares the daemon this way.
 *
 * The daemon makes the socket that ranks dial, and starts `rollcalld --annex` when the first does.
 * That has a link to the daemon as its stdin and the socket as its stdout, and exits when the link
 * closes. The daemon keeps the socket, so that it can start another after a crash, and kills one
 * that does not echo its heartbeats. Its messages are in message.h. pool.c chooses annexes, proxy.c
 * is one annex as the daemon sees it, and process.c is the other end.
 */
#pragma once

#define ANNEX_OPTION "--annex"

/* The calls of pmi_host_t that have no reply. */
typedef enum {
    NEWS_APPROACHING,
    NEWS_JOINED,
    NEWS_FINALIZED,
    NEWS_ABORTED,
    NEWS_SAYS,
    NEWS_FAILED,
    NEWS_KINDS
} annex_news_t;

/* Makes this process an annex, until the loop stops. Returns its exit status. */
int annex_run(void);
