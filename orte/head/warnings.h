/* What a user is told as a job starts, where it will run otherwise than might be expected. */
#pragma once

#include "orte/head/parts.h"

void warn_of_placement(const fleet_t *fleet, const owner_t *owner, const request_t *request,
                       const map_t *map);
