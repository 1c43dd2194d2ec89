/* The text of the PMI-2 protocol: a length in six columns, and then that many bytes of fields, as
 * in "cmd=kvs-put;key=A;value=B;". A semicolon within a value is doubled. A client first asks for
 * the protocol with PMI-1's init. */
#pragma once

#include "orte/pmi/compat/port.h"

/* Clients promise values of 1 kB, but MPICH sends longer names of ports. The limits keep an answer
 * within what its six columns and its socket hold. */
enum { PMI2_LONGEST_VALUE = 16 << 10, PMI2_LONGEST_THREAD_ID = 64 };

/* Whether a command that starts so is of PMI-2. One of PMI-1 starts with a letter. */
bool pmi2_starts_with(char first);

#define PMI2_MALFORMED SIZE_MAX

/* Cuts the first whole command off `text`, as NAME=value fields. Returns its length, 0 if it has
 * not all come yet, or PMI2_MALFORMED. There are fields to clear only in the first case. */
size_t pmi2_parse(const char *text, size_t size, strv_t *fields);

/* The answer to a command, with these NAME=value fields. Caller frees. */
char *pmi2_format_answer(const strv_t *command, const strv_t *fields);

/* A client that has dialled PMI_PORT names its rank only in its second command, fullinit. */
#define PMI2_INIT "cmd=init pmi_version=2 pmi_subversion=0\n"
#define PMI2_INIT_ANSWER "cmd=response_to_init pmi_version=2 pmi_subversion=0 rc=0\n"

/* Judges the bytes that such a client sends after its init. */
handshake_state_t pmi2_inspect(span_t start, size_t *needed, uint32_t *rank);
