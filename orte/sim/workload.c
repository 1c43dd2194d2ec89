#include "orte/sim/workload.h"

#include "orte/mca/grpcomm/base/nearness.h"
#include "orte/sim/random.h"

/* Contributions are windows into one random buffer, so they differ but take no memory. */
enum { WINDOWS = 1 << 14 };

struct workload {
    const scenario_t *scenario;
    bytes_t *noise;
    uint32_t *daemons;             /* by group and member */
    uint64_t *fingerprints;        /* by group and round */
    rollcall_nearness_t *nearness; /* by group */
};

static uint64_t draw(const workload_t *workload, uint32_t group, uint32_t round, uint32_t member)
{
    uint64_t state =
        workload->scenario->seed ^ ((uint64_t) group << 56 | (uint64_t) round << 32 | member);
    return random_next(&state);
}

static uint32_t root_of(const workload_t *workload, uint32_t group, uint32_t round)
{
    return (uint32_t) (draw(workload, group, round, UINT32_MAX) % workload->scenario->size);
}

static span_t contribution(const workload_t *workload, uint32_t group, uint32_t round,
                           uint32_t member)
{
    const scenario_t *scenario = workload->scenario;
    uint64_t state = draw(workload, group, round, member);
    size_t size = scenario->bytes;
    if (scenario->uneven && random_below(&state, 16) != 0)
        size = random_below(&state, 2) ? 0 : random_below(&state, MIN(scenario->bytes, 32) + 1);
    if (scenario->operation == GRPCOMM_BARRIER ||
        (scenario->operation == GRPCOMM_XCAST && member != root_of(workload, group, round)))
        size = 0;
    return (span_t){.owner = workload->noise,
                    .data = workload->noise->data + random_below(&state, WINDOWS),
                    .size = size};
}

static void pick_members(uint32_t *daemons, uint32_t wanted, uint32_t total, uint64_t *state)
{
    for (uint32_t daemon = 0; wanted > 0; daemon++) {
        if (random_below(state, total - daemon) < wanted) {
            *daemons++ = daemon;
            wanted--;
        }
    }
}

static void find_nearness(workload_t *workload, uint64_t *state)
{
    const scenario_t *scenario = workload->scenario;
    uint32_t total = scenario->size + scenario->bystanders, *switches = NEW_ARRAY(uint32_t, total);
    for (uint32_t daemon = 0; daemon < total; daemon++)
        switches[daemon] = scenario->scattered_switches
                               ? random_below(state, scenario->scattered_switches)
                           : scenario->network.switch_size ? daemon / scenario->network.switch_size
                                                           : 0;
    for (uint32_t group = 0; group < scenario->groups; group++)
        workload->nearness[group] = nearness_create(
            switches, workload->daemons + (size_t) group * scenario->size, scenario->size);
    free(switches);
}

workload_t *workload_create(const scenario_t *scenario)
{
    workload_t *workload = NEW(workload_t);
    *workload = (workload_t){
        .scenario = scenario,
        .noise = bytes_create((size_t) WINDOWS + scenario->bytes + 8),
        .daemons = NEW_ARRAY(uint32_t, (size_t) scenario->groups * scenario->size),
        .fingerprints = NEW_ARRAY(uint64_t, (size_t) scenario->groups * scenario->rounds),
        .nearness = NEW_ARRAY(rollcall_nearness_t, scenario->groups)};
    uint64_t state = scenario->seed;
    for (size_t at = 0; at + 8 <= workload->noise->size; at += 8)
        memcpy(workload->noise->data + at, &(uint64_t){random_next(&state)}, 8);
    for (uint32_t group = 0; group < scenario->groups; group++) {
        pick_members(workload->daemons + (size_t) group * scenario->size, scenario->size,
                     scenario->size + scenario->bystanders, &state);
        for (uint32_t round = 0; round < scenario->rounds; round++)
            for (uint32_t member = 0; member < scenario->size; member++)
                workload->fingerprints[group * scenario->rounds + round] +=
                    block_fingerprint(member, contribution(workload, group, round, member));
    }
    find_nearness(workload, &state);
    return workload;
}

void workload_destroy(workload_t *workload)
{
    for (uint32_t group = 0; group < workload->scenario->groups; group++)
        nearness_clear(&workload->nearness[group]);
    free(workload->nearness);
    bytes_unref(workload->noise);
    free(workload->daemons);
    free(workload->fingerprints);
    free(workload);
}

grpcomm_call_t workload_call(const workload_t *workload, uint32_t group, uint32_t round,
                             uint32_t member)
{
    const scenario_t *scenario = workload->scenario;
    return (grpcomm_call_t){.group = {.scope = group},
                            .operation = scenario->operation,
                            .daemons = workload->daemons + (size_t) group * scenario->size,
                            .size = scenario->size,
                            .self = member,
                            .root = root_of(workload, group, round),
                            .contribution = contribution(workload, group, round, member),
                            .nearness = workload->nearness[group]};
}

bool workload_verify(const workload_t *workload, uint32_t group, uint32_t round,
                     const blocks_t *result)
{
    const scenario_t *scenario = workload->scenario;
    if (blocks_fingerprint(result) != workload->fingerprints[group * scenario->rounds + round])
        return false;
    if (!scenario->real_bytes)
        return true;
    unpacker_t payloads = {.rest = blocks_payloads(result)};
    for (uint32_t member = 0; member < scenario->size; member++) {
        span_t wanted = contribution(workload, group, round, member);
        span_t got = unpack_span(&payloads, wanted.size);
        if (payloads.failed || !same_bytes(got, wanted))
            return false;
    }
    return payloads.rest.size == 0;
}
