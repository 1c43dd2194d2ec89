/* The PMI-1 server, which MPICH and its relatives speak on a socket that they inherit, or on a
 * port. */
#pragma once

#include "orte/pmi/host.h"

typedef struct pmi1 pmi1_t;

pmi1_t *pmi1_create(const pmi_host_t *host, const char *tmpdir);

enum { PMI1_FD = 3 };

/* As pmi_prepare_rank. The job is borrowed until it is forgotten. */
bool pmi1_prepare_rank(pmi1_t *server, const job_t *job, uint32_t rank, strv_t *env, int *fd);
/* Acts on what the rank has sent, and closes its socket. */
void pmi1_disconnect(pmi1_t *server, proc_t proc);
void pmi1_forget_job(pmi1_t *server, uint32_t job);
