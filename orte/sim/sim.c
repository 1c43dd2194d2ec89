#include "orte/sim/sim.h"

#include <inttypes.h>
#include <math.h>

#include "opal/util/idset.h"
#include "opal/util/text.h"
#include "orte/sim/agenda.h"
#include "orte/sim/random.h"
#include "orte/sim/workload.h"

enum { PROGRESS_EVERY = 1 << 16, WAITERS_SHOWN = 6 };

typedef struct world world_t;

typedef struct {
    world_t *world;
    grpcomm_t *base;

    uint64_t messages, bytes;
    bool dead;
} node_t;

/* One member of one group, working through the rounds. */
typedef struct {
    node_t *node;
    uint32_t group, member, round;
    bool gave_up;
} player_t;

typedef struct {
    enum { START, TRAVEL, DIE, LEARN_OF_LOSS } kind;
    node_t *node;
    player_t *player;
    grpcomm_envelope_t envelope;
    blocks_t *blocks;
    transit_t transit;
} event_t;

struct world {
    const scenario_t *scenario;
    workload_t *workload;
    node_t *nodes;
    uint32_t node_count;
    player_t *players;
    size_t player_count;
    const node_t *laggard;
    network_t *network;
    agenda_t agenda;
    uint64_t random;
    outcome_t outcome;
};

scenario_t scenario_default(uint32_t size)
{
    return (scenario_t){.size = size,
                        .bytes = 1024,
                        .groups = 1,
                        .rounds = 1,
                        .seed = 1,
                        .network = {.latency = 25e-6, .overhead = 5e-6, .bandwidth = 1.25e9}};
}

/* Each daemon must hear from all, and take in the others' bytes. */
double scenario_bound(const scenario_t *scenario)
{
    const network_model_t *network = &scenario->network;
    double blocks = scenario->operation == GRPCOMM_XCAST ? scenario->size > 1 : scenario->size - 1;
    return scenario->rounds * (ceil(log2(scenario->size)) * (network->latency + network->overhead) +
                               blocks * scenario->bytes / network->bandwidth);
}

PRINTF_LIKE(2) static void fail(world_t *world, const char *format, ...)
{
    if (!world->outcome.verified)
        return;
    world->outcome.verified = false;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(world->outcome.failure, sizeof world->outcome.failure, format, arguments);
    va_end(arguments);
}

static void schedule(world_t *world, double time, event_t event)
{
    blocks_ref(event.blocks);
    agenda_add(&world->agenda, time, xmemdup(&event, sizeof event));
}

static void note_port(world_t *world, const event_t *message, bool is_sender)
{
    const transit_t *transit = &message->transit;
    uint32_t daemon = is_sender ? transit->from : transit->to;
    double end = transit->end - (is_sender ? world->scenario->network.latency : 0);
    world->nodes[daemon].messages++;
    world->nodes[daemon].bytes += transit->bytes;
    if (world->scenario->trace)
        fprintf(
            world->scenario->trace,
            ",\n{\"name\":\"%s %u\",\"ph\":\"X\",\"pid\":%u,\"tid\":%d,\"ts\":%.3f,\"dur\":%.3f,"
            "\"args\":{\"step\":%u,\"bytes\":%" PRIu64 "}}",
            is_sender ? "send to" : "receive from", is_sender ? transit->to : transit->from,
            daemon + 1, is_sender ? 1 : 2, transit->begin * 1e6, (end - transit->begin) * 1e6,
            message->envelope.step, transit->bytes);
}

/* Takes the message as far as it gets by now. */
static void travel(world_t *world, event_t *message)
{
    const scenario_t *scenario = world->scenario;
    double next;
    hop_t hop;
    do {
        hop = message->transit.next;
        next = network_advance(world->network, &message->transit, world->agenda.now);
    } while (hop == HOP_LINK && next == world->agenda.now);
    if (hop == HOP_SENDER || hop == HOP_RECEIVER)
        note_port(world, message, hop == HOP_SENDER);
    int copies =
        hop == HOP_SENDER && scenario->duplicates && random_below(&world->random, 4) == 0 ? 2 : 1;
    while (copies-- > 0)
        schedule(world,
                 next +
                     (hop == HOP_SENDER ? scenario->jitter * random_fraction(&world->random) : 0),
                 *message);
}

static void count_message(world_t *world, const event_t *message)
{
    const scenario_t *scenario = world->scenario;
    outcome_t *outcome = &world->outcome;
    outcome->bytes += message->transit.bytes;
    outcome->steps = MAX(outcome->steps, message->envelope.depth);
    if (++outcome->messages % PROGRESS_EVERY == 0 && scenario->progress)
        scenario->progress(scenario->context, outcome->messages);
    outcome->was_cut_short |= outcome->messages == scenario->most_messages;
    if (outcome->messages >
        16 * (uint64_t) world->player_count * scenario->rounds * (scenario->size + 64))
        fail(world, "the members keep sending and never finish: %" PRIu64 " messages so far",
             outcome->messages);
}

static void on_send(void *context, uint32_t daemon, const grpcomm_envelope_t *envelope,
                    const blocks_t *blocks)
{
    node_t *node = context;
    world_t *world = node->world;
    if (!world->outcome.verified)
        return;
    event_t message = {.kind = TRAVEL,
                       .node = &world->nodes[daemon],
                       .envelope = *envelope,
                       .transit = {.from = (uint32_t) (node - world->nodes),
                                   .to = daemon,
                                   .bytes = GRPCOMM_ENVELOPE_BYTES + blocks_encoded_size(blocks)}};
    if (!world->scenario->real_bytes)
        message.blocks = blocks_ref(blocks);
    else if (!blocks_decode(blocks_encode(blocks), &message.blocks))
        fail(world, "a message of member %u did not survive encoding", envelope->from);
    count_message(world, &message);
    travel(world, &message);
    blocks_unref(message.blocks);
}

static void schedule_start(player_t *player, double delay)
{
    world_t *world = player->node->world;
    delay += player->node == world->laggard ? world->scenario->lag : 0;
    schedule(world, world->agenda.now + delay,
             (event_t){.kind = START, .node = player->node, .player = player});
}

static void on_done(void *context, const blocks_t *result, const char *failure)
{
    player_t *player = context;
    world_t *world = player->node->world;
    world->outcome.seconds = world->agenda.now;
    if (failure && world->scenario->loses_member && strstr(failure, "was lost"))
        player->gave_up = true;
    else if (failure)
        fail(world, "%s", failure);
    else if (!workload_verify(world->workload, player->group, player->round, result))
        fail(world,
             "member %u finished with blocks that are not this collective's; is there a global "
             "variable?",
             player->member);
    else if (++player->round < world->scenario->rounds)
        schedule_start(player, 0);
}

static void start(world_t *world, player_t *player)
{
    grpcomm_call_t call =
        workload_call(world->workload, player->group, player->round, player->member);
    call.done = on_done;
    call.context = player;
    grpcomm_start(player->node->base, &call);
}

static void handle(world_t *world, event_t *event)
{
    node_t *node = event->node;
    switch (event->kind) {
    case START:
        start(world, event->player);
        break;
    case TRAVEL:
        if (event->transit.next == HOP_ARRIVED)
            grpcomm_deliver(node->base, &event->envelope, event->blocks);
        else
            travel(world, event);
        break;
    case DIE:
        node->dead = true;
        for (uint32_t i = 0; i < world->node_count; i++)
            schedule(world, world->agenda.now + 4 * world->scenario->network.latency,
                     (event_t){
                         .kind = LEARN_OF_LOSS, .node = &world->nodes[i], .player = event->player});
        break;
    case LEARN_OF_LOSS:
        grpcomm_daemon_lost(node->base, (uint32_t) (event->player->node - world->nodes));
        break;
    }
}

static void describe_wait(const player_t *player, FILE *out)
{
    size_t count;
    uint32_t *awaited = grpcomm_awaited(
        player->node->base, &(grpcomm_group_t){.scope = player->group}, player->round, &count);
    char *members = ids_compress(awaited, count);
    if (count > 0)
        fprintf(out, "member %u waits for member%s %s", player->member, plural(count), members);
    else
        fprintf(out, "member %u expects nothing, yet has not finished", player->member);
    free(members);
    free(awaited);
}

static void check_all_finished(world_t *world)
{
    draft_t draft;
    FILE *out = draft_open(&draft);
    size_t stuck = 0;
    for (const player_t *player = world->players; player < world->players + world->player_count;
         player++) {
        if (player->round < world->scenario->rounds && !player->gave_up && !player->node->dead &&
            stuck++ < WAITERS_SHOWN) {
            fputs(stuck > 1 ? "; " : "", out);
            describe_wait(player, out);
        }
    }
    char *waits = draft_close(&draft);
    if (stuck > 0)
        fail(world, "%zu member%s never finished: %s%s", stuck, plural(stuck), waits,
             stuck > WAITERS_SHOWN ? "; ..." : "");
    free(waits);
}

static void check_nothing_wasted(world_t *world)
{
    for (uint32_t i = 0; i < world->node_count; i++) {
        const grpcomm_stats_t *stats = grpcomm_stats(world->nodes[i].base);
        if (stats->repeats > 0)
            fail(world, "daemon %u was sent the same step twice by one member", i);
        if (stats->abandoned > 0)
            fail(world, "daemon %u finished while it still expected a message", i);
        if (stats->unwanted > 0)
            fail(world, "daemon %u was sent a message twice, or one that it never expected", i);
    }
}

static void find_busiest(world_t *world)
{
    const node_t *busiest = world->nodes;
    for (const node_t *node = world->nodes; node < world->nodes + world->node_count; node++)
        if (node->bytes > busiest->bytes)
            busiest = node;
    world->outcome.busiest_daemon = (uint32_t) (busiest - world->nodes);
    world->outcome.busiest_messages = busiest->messages;
    world->outcome.busiest_bytes = busiest->bytes;
}

static void create_nodes(world_t *world, const grpcomm_choice_t *choice)
{
    FILE *trace = world->scenario->trace;
    world->node_count = world->scenario->size + world->scenario->bystanders;
    world->nodes = NEW_ARRAY(node_t, world->node_count);
    for (uint32_t i = 0; i < world->node_count; i++) {
        node_t *node = &world->nodes[i];
        *node = (node_t){.world = world, .base = grpcomm_create(choice, UINT64_MAX, on_send, node)};
        if (trace)
            fprintf(trace,
                    "%s\n{\"name\":\"process_name\",\"ph\":\"M\",\"pid\":%u,\"args\":{\"name\":"
                    "\"daemon %u\"}}",
                    i ? "," : "[", i + 1, i);
    }
}

static void create_players(world_t *world)
{
    const scenario_t *scenario = world->scenario;
    world->player_count = (size_t) scenario->groups * scenario->size;
    world->players = NEW_ARRAY(player_t, world->player_count);
    for (uint32_t i = 0; i < world->player_count; i++) {
        uint32_t group = i / scenario->size, member = i % scenario->size;
        uint32_t daemon = workload_call(world->workload, group, 0, member).daemons[member];
        world->players[i] =
            (player_t){.node = &world->nodes[daemon], .group = group, .member = member};
    }
    player_t *odd_one = &world->players[random_below(&world->random, scenario->size)];
    world->laggard = odd_one->node;
    for (size_t i = 0; i < world->player_count; i++)
        schedule_start(&world->players[i], scenario->skew * random_fraction(&world->random));
    if (scenario->loses_member)
        schedule(world,
                 (scenario->skew + 8 * scenario->network.latency) * random_fraction(&world->random),
                 (event_t){.kind = DIE, .node = odd_one->node, .player = odd_one});
}

outcome_t simulate(const grpcomm_choice_t *choice, const scenario_t *scenario)
{
    world_t world = {.scenario = scenario,
                     .workload = workload_create(scenario),
                     .network =
                         network_create(&scenario->network, scenario->size + scenario->bystanders),
                     .random = ~scenario->seed,
                     .outcome.verified = true};
    create_nodes(&world, choice);
    create_players(&world);
    for (event_t *event; (event = agenda_next(&world.agenda)); free(event)) {
        if (world.outcome.verified && !world.outcome.was_cut_short && !event->node->dead)
            handle(&world, event);
        blocks_unref(event->blocks);
    }
    if (scenario->trace)
        fputs("\n]\n", scenario->trace);
    if (!world.outcome.was_cut_short)
        check_all_finished(&world);
    if (!scenario->duplicates && !scenario->loses_member)
        check_nothing_wasted(&world);
    find_busiest(&world);
    for (uint32_t i = 0; i < world.node_count; i++)
        grpcomm_destroy(world.nodes[i].base);
    workload_destroy(world.workload);
    network_destroy(world.network);
    free(world.agenda.heap);
    free(world.nodes);
    free(world.players);
    return world.outcome;
}
