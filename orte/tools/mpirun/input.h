/* mpirun's stdin, which a job that starts again reads once more from its start. What cannot be read
 * twice, such as a pipe, is copied to a temporary file for that. */
#pragma once

#include "opal/util/problem.h"
#include "opal/util/wire.h"

typedef struct {
    bool may_repeat; /* its user sets this, and leaves the rest zero */
    bool has_begun, has_ended;
    int64_t start; /* in stdin, or -1 if that is no file */
    int copy;
    uint64_t copied;
    bytes_t *uncopied; /* the first chunk that could not be */
    problem_t why;     /* it could not */
} input_t;

/* False if input_read must wait until stdin is readable. */
bool input_is_at_hand(const input_t *input, uint64_t offset);
/* The chunk that starts `offset` bytes in, which is empty at the end; or NULL with errno set. The
 * caller unrefs it. */
bytes_t *input_read(input_t *input, uint64_t offset);
/* Why nothing beyond the chunk at this offset can be read again, or NULL if it can. */
const char *input_loss(const input_t *input, uint64_t offset);
