/* Answers inquiries about the jobs: from `rollcall` on any host, and from ranks by a PMIx query. */
#pragma once

#include "orte/head/parts.h"

typedef struct inquiries inquiries_t;

inquiries_t *inquiries_create(const head_parts_t *head);
void inquiries_destroy(inquiries_t *inquiries);
