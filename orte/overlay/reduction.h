/* Questions from the head to every daemon. Each daemon merges its own answer with its children's,
 * and sends one answer up, so the head's work does not grow with the fleet. A child that is lost,
 * or too slow, is left out. Answers are not numbered messages: when the tree changes, every daemon
 * drops what is under way, and the head asks again. */
#pragma once

#include "orte/overlay/overlay.h"

typedef struct reducer reducer_t;

reducer_t *reducer_create(overlay_t *overlay);
void reducer_destroy(reducer_t *reducer);

/* At the head */

/* The callback may take from the answer, which is cleared afterwards. */
typedef void answer_fn(void *context, void *answer);

/* Calls back once, from the loop, unless reducer_cancel is called for the context. A slow daemon is
 * waited for `seconds`, or with 0 for as long as it lives. */
void reducer_ask(reducer_t *reducer, const question_type_t *type, const void *question,
                 double seconds, answer_fn *answered, void *context);
void reducer_cancel(reducer_t *reducer, const void *context);

/* On every daemon */

/* One asking of a question. */
typedef struct {
    reducer_t *reducer;
    const question_type_t *type;
    uint32_t id;
    double seconds; /* as passed to reducer_ask */
} asking_t;

/* A responder borrows the question, and must call reducer_answer, now or later. */
typedef void responder_fn(void *context, asking_t asking, const void *question);

void reducer_respond(reducer_t *reducer, const question_type_t *type, responder_fn *respond,
                     void *context);
/* Clears the answer. NULL stands for an empty answer. */
void reducer_answer(asking_t asking, void *answer);
