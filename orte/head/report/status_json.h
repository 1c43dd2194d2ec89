/* A head's jobs as JSON, for `rollcall`. */
#pragma once

#include "orte/head/report/status.h"

/* Sorts the answer. Caller frees. */
char *status_as_json(const head_parts_t *head, answer_t *answer, const inquiry_t *inquiry);
