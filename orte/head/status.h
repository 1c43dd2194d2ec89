/* What `rollcall ps` shows, and what --timeout prints before it ends a job. */
#pragma once

#include "orte/head/parts.h"

/* Both take the answer to a roll call. The text is about one owner, or for NULL all. Caller frees.
 */
char *status_as_text(const head_parts_t *head, answer_t *answer, const owner_t *owner);
char *status_as_json(const head_parts_t *head, answer_t *answer);
