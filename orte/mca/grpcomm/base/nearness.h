/* Which members of a group are near each other, in the form that components are given. */
#pragma once

#include <rollcall/grpcomm.h>

/* `switches` is by daemon, and may be NULL. */
rollcall_nearness_t nearness_create(const uint32_t *switches, const uint32_t *daemons,
                                    uint32_t size);
void nearness_clear(rollcall_nearness_t *nearness);
