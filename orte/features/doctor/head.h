/* The report of `rollcall doctor`: asks every daemon, and puts hosts that agree on one line. */
#pragma once

#include "orte/head/parts.h"

/* The answer is for diagnosis_write. */
void diagnosis_ask(const head_parts_t *head, answer_fn *answered, void *context);
/* Sorts the answer. Caller frees. */
char *diagnosis_write(const head_parts_t *head, answer_t *answer, size_t *problems);
