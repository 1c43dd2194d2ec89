/* The MPIR process acquisition interface, by which a parallel debugger finds the ranks. */
#pragma once

#include "orte/proto/message.h"

/* Whether a debugger has started this mpirun, and wants the ranks held until it has found them. */
bool mpir_is_being_debugged(void);
