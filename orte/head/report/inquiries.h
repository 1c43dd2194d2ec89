/* Questions about the jobs, from `rollcall` or from a PMIx query. Most take a roll call. */
#pragma once

#include "orte/head/parts.h"

typedef struct inquiries inquiries_t;

/* Takes the report to the client that has asked, if that is still there. */
typedef void report_fn(void *context, uint32_t client, const char *report);

inquiries_t *inquiries_create(const head_parts_t *head, report_fn *reported, void *context);
void inquiries_destroy(inquiries_t *inquiries);

/* For a client's MSG_STATUS; or with 0, for a daemon's MSG_REPORT or MSG_PROCESSES. */
void inquiries_take(inquiries_t *inquiries, uint32_t client, const message_t *request);
