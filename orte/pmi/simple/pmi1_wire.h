/* The text of the PMI-1 protocol: "cmd=put kvsname=K key=A value=B" on one line, or for a spawn
 * "mcmd=spawn", then a field on each line, then "endcmd". */
#pragma once

#include "opal/util/idset.h"
#include "orte/pmi/compat/port.h"

enum { PMI1_LONGEST_VALUE = 1024, PMI1_LONGEST_COMMAND = 1 << 20 };

/* Cuts the first whole command off `text`, as NAME=value fields. Returns its length, or 0 if it
 * has not all come yet. */
size_t pmi1_parse(const char *text, size_t size, strv_t *fields);

/* Who takes part in a barrier of PMI 1.2. */
typedef struct {
    enum { GROUP_WORLD, GROUP_NODE, GROUP_LISTED } kind;
    idset_t ranks; /* that are listed, in rising order */
    int32_t tag;   /* tells apart the barriers of a rank's threads */
} pmi1_group_t;

/* Reads "WORLD:7", "NODE:7" or "0,4,2:7", in which the tag is optional. The caller clears the
 * ranks, also if this fails. */
bool pmi1_parse_group(const char *text, uint32_t job_size, pmi1_group_t *group);

/* Judges the first bytes of a client that has dialled PMI_PORT. */
handshake_state_t pmi1_inspect(span_t start, size_t *needed, uint32_t *rank);
