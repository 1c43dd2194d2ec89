/* Takes a request from an upcall, on whichever thread that came, to the host. */
#pragma once

#include "orte/proto/requests.h"

/* Copies the request. The reply comes on the loop. */
void call_host(const message_t *request, replier_t replier);
