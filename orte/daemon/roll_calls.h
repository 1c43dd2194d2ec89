/* This daemon's answers to roll calls: how far its ranks and fences have got. */
#pragma once

#include "orte/daemon/parts.h"

typedef struct roll_calls roll_calls_t;

roll_calls_t *roll_calls_create(const daemon_parts_t *daemon);
void roll_calls_destroy(roll_calls_t *roll_calls);
