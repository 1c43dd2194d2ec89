/* Answers the commands of PMI 1.1 and 1.2. */
#pragma once

#include "orte/pmi/simple/space.h"

void pmi1_execute(client_t *client, const strv_t *command);
