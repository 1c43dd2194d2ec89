/* Questions from the head to every daemon. Each daemon merges its own answer with its children's,
 * and sends one up. A child that is lost, or too slow, is left out. */
#pragma once

#include "orte/overlay/overlay.h"

typedef struct reducer reducer_t;
/* This daemon's part. It must lead to reducer_contribute, now or later. */
typedef void question_fn(void *context, uint32_t id, const question_t *question);
/* It may change the answer, which is cleared afterwards. */
typedef void answer_fn(void *context, answer_t *answer);

reducer_t *reducer_create(overlay_t *overlay, question_fn *asked, void *context);
void reducer_destroy(reducer_t *reducer);

/* At the head. Calls back once, from the loop, unless all for that context are cancelled. */
void reducer_ask(reducer_t *reducer, const question_t *question, answer_fn *answered,
                 void *context);
void reducer_cancel(reducer_t *reducer, const void *context);

/* Empties the answer. */
void reducer_contribute(reducer_t *reducer, uint32_t id, answer_t *answer);
/* For MSG_ASK and MSG_ANSWER. */
void reducer_handle(reducer_t *reducer, message_t *message);
/* For MSG_LOST and MSG_REROUTED: drops what is under way, and at the head asks it again. */
void reducer_restart(reducer_t *reducer);
