/* The server of the two "simple" protocols, PMI-1 and PMI-2. MPICH, its relatives and Slurm's
 * libpmi2 speak them on a socket that they inherit, or on a port. */
#pragma once

#include "orte/pmi/host.h"

typedef struct simple_server simple_server_t;

simple_server_t *simple_create(const pmi_host_t *host, const char *tmpdir);

enum { PMI1_FD = 3 };

/* As pmi_prepare_rank. The job is borrowed until it is forgotten. */
bool simple_prepare_rank(simple_server_t *server, const job_t *job, uint32_t rank, bool is_mpich,
                         strv_t *env, int *fd);
/* Acts on what the rank has sent, and closes its socket. */
void simple_rank_exited(simple_server_t *server, proc_t proc);
/* As pmi_describe_waits. */
void simple_describe_waits(const simple_server_t *server, roll_answer_t *roll);
void simple_forget_job(simple_server_t *server, uint32_t job);
