/* Lets `rollcall ps` work on every host of a job, by passing its question to the head. */
#pragma once

#include "orte/daemon/daemon.h"

/* Listens for as long as the process lasts. */
void inquiries_listen(daemon_t *daemon);
