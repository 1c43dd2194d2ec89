/* The text of the PMI-1 protocol: "cmd=put kvsname=K key=A value=B" on one line, or for a spawn
 * "mcmd=spawn", then a field on each line, then "endcmd". */
#pragma once

#include "orte/job/job.h"
#include "orte/pmi/compat/port.h"

enum { PMI1_LONGEST_VALUE = 1024, PMI1_LONGEST_COMMAND = 1 << 20 };

/* Cuts the first whole command off `text`, as NAME=value fields. Returns its length, or 0 if it
 * has not all come yet. */
size_t pmi1_parse(const char *text, size_t size, strv_t *fields);

/* Adds the segment that one spawn command describes. Files are looked for in `wdir`. */
bool pmi1_parse_spawn(const strv_t *fields, const char *wdir, job_spec_t *spec, problem_t *problem);

/* PMI_process_mapping: "(vector,(0,2,4))" for 4 ranks on each of 2 hosts from the first. Intel MPI
 * needs every rank listed, so a pattern that repeats is given once only if nothing else fits. NULL
 * if that is too long too. Caller frees. */
char *pmi1_process_mapping(const job_t *job, uint32_t all_hosts);

/* Judges the first bytes of a client that has dialled PMI_PORT. */
handshake_state_t pmi1_inspect(span_t start, size_t *needed, uint32_t *rank);
