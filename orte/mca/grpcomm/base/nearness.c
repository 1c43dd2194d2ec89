#include "orte/mca/grpcomm/base/nearness.h"

#include "opal/util/mem.h"

static int by_switch(const void *a, const void *b, void *switch_of)
{
    uint32_t left = *(const uint32_t *) a, right = *(const uint32_t *) b;
    const uint32_t *switches = switch_of;
    if (switches[left] != switches[right])
        return switches[left] < switches[right] ? -1 : 1;
    return (left > right) - (left < right);
}

rollcall_nearness_t nearness_create(const uint32_t *switches, const uint32_t *daemons,
                                    uint32_t size)
{
    bool differ = false;
    for (uint32_t member = 1; switches && member < size; member++)
        differ |= switches[daemons[member]] != switches[daemons[0]];
    if (!differ)
        return (rollcall_nearness_t){0};
    uint32_t *switch_of = NEW_ARRAY(uint32_t, size), *order = NEW_ARRAY(uint32_t, size);
    for (uint32_t member = 0; member < size; member++) {
        switch_of[member] = switches[daemons[member]];
        order[member] = member;
    }
    qsort_r(order, size, sizeof *order, by_switch, switch_of);
    return (rollcall_nearness_t){switch_of, order};
}

void nearness_clear(rollcall_nearness_t *nearness)
{
    free((void *) nearness->switch_of);
    free((void *) nearness->by_switch);
}
