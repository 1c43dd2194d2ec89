/* The checks of one host. They read its files, and so run off the loop. */
#pragma once

#include "opal/util/strv.h"
#include "orte/features/doctor/doctor.h"

/* It owns all that it points to. */
typedef struct {
    uint32_t self;
    strv_t env; /* its login's */
    enum { NO_UPLINK, UPLINK_BY_TCP, UPLINK_BY_AGENT } uplink;
    checkup_t checkup;
    /* The results */
    checks_t checks;
    bool has_fuse; /* all that --cache loads is installed */
} checked_host_t;

void checks_make(void *host);
