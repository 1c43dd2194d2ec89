/* Finds the bootstrap messages on stdin, even if a login script has read from it. */
#pragma once

#include "opal/util/wire.h"

/* The next one's frame, or NULL at the end of the input. Caller unrefs. */
bytes_t *bootstrap_input_read(bool is_first);
