/* Makes one report on a head's jobs. It calls the roll, lets each feature in turn find out more,
 * and then has the findings written as text or as JSON. */
#pragma once

#include "orte/head/report/status.h"

/* The text may be changed, and is freed afterwards. */
typedef void report_fn(void *context, char *text);

/* Copies the inquiry. Calls back once, from the loop, unless it is cancelled. */
report_t *report_start(const head_parts_t *head, const inquiry_t *inquiry, report_fn *written,
                       void *context);
/* NULL is ignored. */
void report_cancel(report_t *report);
/* For a feature that has found out what it needs. */
void report_resume(report_t *report);
