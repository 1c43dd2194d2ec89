/* Serves a host's ranks PMIx, PMI-1 and PMI-2. libpmix is loaded only for ranks that need it.
 * Loop thread only. */
#pragma once

#include "orte/pmi/simple/server.h"

typedef struct pmi pmi_t;

/* Borrows both. `tmpdir` is where to make the private folder, and may be NULL. */
pmi_t *pmi_create(const pmi_host_t *host, const char *tmpdir);
/* After the last job has been forgotten. False while libpmix is still cleaning up after the ranks:
 * ask again when the host has been told `settled`. */
bool pmi_wind_up(pmi_t *pmi, bool at_once);
/* Removes the private folder. The servers may go on running. */
void pmi_remove_files(pmi_t *pmi);

/* For every job, in order and before its ranks start. It is borrowed until it is forgotten. */
void pmi_learn_job(pmi_t *pmi, const job_t *job);

/* A shared store must exist before the ranks start. Triggers `ready` when it does, or cannot. The
 * watch must last until the job is forgotten. */
void pmi_open_store(pmi_t *pmi, uint32_t job, watch_t *ready);

/* Sets the variables that lead a rank to the servers, and perhaps `fd`: the descriptor that the
 * rank must have as PMI1_FD, which the caller closes. False with errno set. */
bool pmi_prepare_rank(pmi_t *pmi, const job_t *job, uint32_t rank, bool is_mpich, strv_t *env,
                      int *fd);

/* Gets PMIx ready now, while the ranks are still loading their libraries. */
void pmi_expect_clients(pmi_t *pmi, uint32_t job);

/* Acts on the last things that the rank sent. */
void pmi_rank_exited(pmi_t *pmi, proc_t proc);
/* Whether more of those may be reported in a moment. */
bool pmi_is_reading(const pmi_t *pmi, proc_t proc);

/* For a roll call: adds what ranks are waiting for that has not become a fence. */
void pmi_describe_waits(const pmi_t *pmi, roll_answer_t *roll);

/* Replies with what a rank on this host has committed, once it has. */
void pmi_serve(pmi_t *pmi, proc_t owner, replier_t replier);

/* To those of its targets that are on this host. */
void pmi_deliver(pmi_t *pmi, const notification_t *event);

/* No fence or request of the job may be left unanswered. */
void pmi_forget_job(pmi_t *pmi, uint32_t job);
