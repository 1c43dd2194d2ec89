/* PMIx events, on their way from the rank that raises one to all that it is for. */
#pragma once

#include "orte/head/parts.h"

/* Answers a MSG_NOTIFY from a rank of this job. */
void notification_relay(const head_parts_t *head, const running_job_t *job,
                        const message_t *request);
