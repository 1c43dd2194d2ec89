/* Published names of ports, which the head keeps. */
#pragma once

#include "orte/pmi/simple/space.h"

/* Takes the request. The type is MSG_PUBLISH, MSG_UNPUBLISH or MSG_LOOKUP. */
void ask_about_name(request_t *request, message_type_t type, const char *name);
/* The port that a lookup has found, or NULL. */
const char *found_port(const reply_t *reply);
