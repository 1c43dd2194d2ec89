/* The files by which PMIx tools find a server. They look for them in all folders under TMPDIR. */
#pragma once

#include "orte/pmi/host.h"

/* For the job of the mpirun with this pid, which is how a tool may name it. */
void contact_write(const char *folder, uint32_t pid, const char *uri);
void contact_remove(const char *folder, uint32_t pid);
/* Where a host's clients dial. Caller frees. */
char *contact_uri(const pmi_host_t *host, unsigned port);
