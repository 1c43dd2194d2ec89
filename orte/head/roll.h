/* The roll call: every daemon says how its ranks are and which fences it has begun. */
#pragma once

#include "orte/head/state.h"

/* The roll is freed when the callback returns. */
typedef void roll_fn(head_t *head, const roll_t *roll, void *context);

struct roll {
    head_t *head;
    uint32_t ticket;
    roll_answer_t *answers; /* by daemon */
    bool *awaited;
    size_t awaited_count;
    watch_t *deadline;
    roll_fn *callback;
    void *context;
    roll_t *prev, *next;
};

/* Calls back when every daemon has answered, or has had its time. `stacks_of` is a job, or 0. */
void roll_call(head_t *head, uint32_t stacks_of, roll_fn *callback, void *context);
void rolls_take_answer(head_t *head, uint32_t daemon, unpacker_t *in);
void rolls_excuse(head_t *head, uint32_t daemon);
