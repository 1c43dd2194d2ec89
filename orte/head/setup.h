/* From a plan and the parameters to a description of the fleet, with its components chosen. */
#pragma once

#include "orte/head/plan.h"

/* Takes the plan's parameters. Clear the fleet afterwards, also if this fails. */
bool setup_fleet(head_plan_t *plan, fleet_t *fleet, problem_t *problem);
