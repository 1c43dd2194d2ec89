#include "orte/pmi/simple/ring.h"

static const char *offer(const members_t *members, size_t index, const char *side)
{
    return field(&members->requests[index]->command, side);
}

static bytes_t *contribute_ends(members_t *members)
{
    packer_t packer = {0};
    pack_u32(&packer, members->space->host->self);
    pack_text(&packer, offer(members, 0, "ring-left"));
    pack_text(&packer, offer(members, members->ranks.count - 1, "ring-right"));
    return packer_finish(&packer);
}

typedef struct {
    const char *left, *right;
} ends_t;

/* Both are NULL if the result lacks the host. */
static ends_t find_ends(span_t result, uint32_t host)
{
    for (unpacker_t in = {.rest = result}; in.rest.size > 0 && !in.failed;) {
        uint32_t sender = unpack_u32(&in);
        const char *left = unpack_text(&in), *right = unpack_text(&in);
        if (sender == host && !in.failed)
            return (ends_t){.left = left, .right = right};
    }
    return (ends_t){0};
}

static bool take_neighbours(members_t *members, span_t result)
{
    const roster_t *roster = &members->space->job->roster;
    size_t hosts = roster->host_count, here = roster_position(roster, members->space->host->self),
           count = members->ranks.count, first_position = 0;
    const char *before = find_ends(result, roster->hosts[(here + hosts - 1) % hosts]).right,
               *after = find_ends(result, roster->hosts[(here + 1) % hosts]).left;
    if (!before || !after)
        return false;
    for (size_t i = 0; i < here; i++)
        first_position += roster_count(roster, roster->hosts[i]);
    for (size_t i = 0; i < count; i++) {
        strv_t *command = &members->requests[i]->command;
        env_setf(command, "position", "%zu", first_position + i);
        env_set(command, "from-left", i > 0 ? offer(members, i - 1, "ring-right") : before);
        env_set(command, "from-right", i + 1 < count ? offer(members, i + 1, "ring-left") : after);
    }
    return true;
}

const exchange_t ring_exchange = {.contribute = contribute_ends, .take_result = take_neighbours};
