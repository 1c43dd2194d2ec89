/* The way between a `rollcall attach` and the debugger that a daemon runs for it. */
#pragma once

#include "orte/head/fleet/jobs.h"

typedef struct {
    uint32_t client, job, daemon;
} attachment_t;

/* For the client's MSG_ATTACH. */
bool attachment_open(attachment_t *attachment, const jobs_t *jobs, uint32_t client,
                     const attach_t *request, problem_t *problem);
/* For its MSG_KEYS, and for a MSG_HANG_UP when it has gone. */
void attachment_pass_on(const attachment_t *attachment, const jobs_t *jobs,
                        const message_t *message);
