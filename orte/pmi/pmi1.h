/* The PMI-1 server, which MPICH and its relatives speak on a socket that they inherit. */
#pragma once

#include "orte/pmi/host.h"

typedef struct pmi1 pmi1_t;

pmi1_t *pmi1_create(const pmi_host_t *host);

/* The rank's end of a new socket, or -1 with errno set. The job is borrowed until it is forgotten.
 */
int pmi1_connect(pmi1_t *server, const job_t *job, uint32_t rank);
/* Acts on what the rank has sent, and closes its socket. */
void pmi1_disconnect(pmi1_t *server, proc_t proc);
void pmi1_forget_job(pmi1_t *server, uint32_t job);
