/* What `rollcall doctor` looks at on each host. */
#pragma once

#include "orte/net/link.h"

typedef struct {
    uint32_t self;
    const strv_t *env;    /* its login's */
    const link_t *uplink; /* or NULL */
} checked_host_t;

void checks_make(const checked_host_t *host, const question_t *question, answer_t *answer);
