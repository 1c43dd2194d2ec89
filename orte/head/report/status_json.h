/* A head's jobs as JSON, for `rollcall`. */
#pragma once

#include "orte/head/report/status.h"

/* Caller frees. */
char *status_as_json(const report_t *report);
