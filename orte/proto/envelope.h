/* What travels with the blocks of a message, to say which step of which collective it is. */
#pragma once

#include <rollcall/mca.h>
#include <string.h>

#include "opal/util/codec.h"

typedef enum {
    GRPCOMM_ALLGATHER,
    GRPCOMM_BARRIER,
    GRPCOMM_XCAST,
    GRPCOMM_OPERATIONS
} grpcomm_operation_t;

/* Stands for a canonical member set. Collectives of one group are told apart by their sequence. */
typedef struct {
    uint8_t digest[16];
    uint32_t scope; /* groups are forgotten by scope: in a daemon, a job */
} grpcomm_group_t;

/* What all members of a collective must agree on. It has no padding, so it can be compared whole.
 */
typedef struct {
    char algorithm[ROLLCALL_NAME_SIZE];
    uint32_t operation;
    uint32_t size;
    uint32_t root;
} grpcomm_terms_t;

typedef struct {
    grpcomm_group_t group;
    grpcomm_terms_t terms;
    uint64_t sequence;
    uint32_t from; /* a member */
    uint32_t step;
    uint32_t depth; /* of the chain of messages that led to this one */
    uint64_t note;  /* the component's */
} grpcomm_envelope_t;

enum { GRPCOMM_ENVELOPE_BYTES = 92 };

static inline bool grpcomm_is_same_group(const grpcomm_group_t *a, const grpcomm_group_t *b)
{
    return memcmp(a, b, sizeof *a) == 0;
}

void code_group(codec_t *codec, grpcomm_group_t *group);
void code_envelope(codec_t *codec, grpcomm_envelope_t *envelope);
const char *grpcomm_operation_name(grpcomm_operation_t operation);
