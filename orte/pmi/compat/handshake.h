/* Reads who a PMIx client says that it is, before libpmix does. That is how libpmix can be loaded
 * only when a rank needs it.
 *
 * Needed by: libpmix 4.2 to 6.1, which all have this form of it.
 * Tests: the unit tests of handshake_read
 */
#pragma once

#include "orte/pmi/compat/port.h"
#include "orte/proto/secret.h"

typedef struct {
    uint32_t job; /* 0 for a tool */
    uint32_t rank;
    char version[16]; /* of a rank's libpmix */
} pmix_client_t;

/* Only tools, and ranks of this launch, are whole. */
handshake_state_t handshake_read(const token_t *launch, span_t start, size_t *needed,
                                 pmix_client_t *client);
