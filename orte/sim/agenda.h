/* Future events in order of time. Ties keep the order of adding, so every run is repeatable. */
#pragma once

#include "opal/util/mem.h"

typedef struct {
    double time;
    uint64_t order;
    void *event;
} appointment_t;

/* Zero is an empty agenda at time 0. Free `heap` when done. */
typedef struct {
    appointment_t *heap;
    size_t count, capacity;
    uint64_t added;
    double now;
} agenda_t;

void agenda_add(agenda_t *agenda, double time, void *event);

/* Moves `now` on to the earliest event and returns it; NULL when there is none. */
void *agenda_next(agenda_t *agenda);
