/* The pattern that measures the network, as an xcast between two members: the root sends a burst of
 * messages, the first with its block, and the other answers the last. */
#pragma once

#include "orte/mca/grpcomm/base/choice.h"

grpcomm_choice_t echo_choice(uint32_t burst);
