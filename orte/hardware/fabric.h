/* Whether this host has a network or an accelerator that an MPI library might want to look for. */
#pragma once

#include <stdbool.h>

/* Errs on the side of yes. */
bool fabric_is_present(void);
