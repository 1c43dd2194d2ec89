/* A message of every type, with every list in it holding something. */
#pragma once

#include "orte/proto/message.h"

enum { SAMPLE_HOSTS = 4 };

/* False for a number that is no type. The message is static, and must not be released. */
bool sample_message(message_type_t type, message_t *message);
