#include "orte/sim/agenda.h"

static bool is_before(const appointment_t *a, const appointment_t *b)
{
    return a->time < b->time || (a->time == b->time && a->order < b->order);
}

void agenda_add(agenda_t *agenda, double time, void *event)
{
    if (agenda->count == agenda->capacity) {
        agenda->capacity = MAX(64, 2 * agenda->capacity);
        agenda->heap = xrealloc(agenda->heap, agenda->capacity * sizeof *agenda->heap);
    }
    appointment_t added = {.time = time, .order = agenda->added++, .event = event};
    size_t at = agenda->count++;
    for (; at > 0 && is_before(&added, &agenda->heap[(at - 1) / 2]); at = (at - 1) / 2)
        agenda->heap[at] = agenda->heap[(at - 1) / 2];
    agenda->heap[at] = added;
}

void *agenda_next(agenda_t *agenda)
{
    if (agenda->count == 0)
        return NULL;
    appointment_t *heap = agenda->heap, first = heap[0], last = heap[--agenda->count];
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < agenda->count; at = child) {
        child += child + 1 < agenda->count && is_before(&heap[child + 1], &heap[child]);
        if (!is_before(&heap[child], &last))
            break;
        heap[at] = heap[child];
    }
    heap[at] = last;
    agenda->now = first.time;
    return first.event;
}
