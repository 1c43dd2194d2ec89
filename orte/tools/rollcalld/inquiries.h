/* Lets `rollcall ps` work on every host of a job, by passing its question to the head. */
#pragma once

#include "orte/daemon/daemon.h"
#include "orte/net/client_listener.h"

/* Listens for as long as the process lasts. */
client_listener_t *inquiries_listen(daemon_t *daemon);
