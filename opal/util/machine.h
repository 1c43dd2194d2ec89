/* A life cycle: a state, and a table that says what each event does to it. */
#pragma once

#include "opal/util/mem.h"

/* States and events are each a bit, so that one row can stand for several. */
typedef struct {
    unsigned states, events;
    void (*action)(void *owner); /* may be NULL */
    unsigned next;
} transition_t;

typedef struct {
    const transition_t *table; /* ends with a row of zeroes */
    void *owner;
    unsigned state;
} machine_t;

/* Takes the first row that fits: changes the state, and then runs the action, which may raise
 * further events. An event without a row is ignored, and gives false. */
static inline bool machine_raise(machine_t *machine, unsigned event)
{
    const transition_t *row = machine->table;
    while (row->states && !(row->states & machine->state && row->events & event))
        row++;
    if (!row->states)
        return false;
    machine->state = row->next;
    if (row->action)
        row->action(machine->owner);
    return true;
}

static inline bool machine_is_in(const machine_t *machine, unsigned states)
{
    return machine->state & states;
}
