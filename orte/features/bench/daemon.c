/* A daemon's part in a trial: the collectives, their time, and whether every result was right.
 *
 * One round opens the links, and a barrier starts the timed rounds together. The first and the last
 * result are compared byte by byte, off the clock. The base checks that the others have every
 * block. */
#include "orte/daemon/parts.h"
#include "orte/features/bench/bench.h"
#include "orte/hooks/hooks.h"

#include <sodium.h>

#include "orte/features/bench/echo.h"
#include "orte/mca/grpcomm/base/nearness.h"

/* Contributions are windows into one buffer of noise, which every daemon makes alike. */
enum { WINDOWS = 1 << 12 };
/* A collective may take so many times dataplane_link_timeout, and the time of its bytes. */
enum { PATIENCE_FACTOR = 10, SLOWEST_BYTES_PER_SECOND = 1 << 20 };

typedef enum { WARMING_UP, LINING_UP, TIMING, OVER } phase_t;

/* One trial on this daemon. */
typedef struct {
    asking_t asking;
    trial_t trial; /* without its component's name */
    bool is_echo;
    grpcomm_choice_t choice;
    uint32_t *daemons, size, self;
    rollcall_nearness_t nearness;
    bytes_t *noise;
    phase_t phase;
    uint32_t round;
    double began;
    uint64_t carried_before[ROUTES];
    meter_t meter;
    trial_answer_t answer;
} run_t;

typedef struct {
    const daemon_parts_t *daemon;
    watch_t *next_round, *deadline;
    run_t *run; /* NULL between trials */
} trials_t;

static grpcomm_group_t group_of(const run_t *run, phase_t phase)
{
    grpcomm_group_t group = {.scope = FLEET_SCOPE};
    store_u32(group.digest, run->asking.id);
    group.digest[sizeof run->asking.id] = (uint8_t) phase;
    return group;
}

static uint32_t scramble(uint32_t number)
{
    return (number + 1) * 2654435761U >> 8;
}

static grpcomm_operation_t operation_of(const run_t *run)
{
    return run->is_echo              ? GRPCOMM_XCAST
           : run->phase == LINING_UP ? GRPCOMM_BARRIER
                                     : run->trial.operation;
}

/* As in the simulator, each round of an xcast has another root. So none can begin until the one
 * before has got that far. */
static uint32_t root_of(const run_t *run)
{
    return run->is_echo ? 0 : scramble(run->round) % run->size;
}

static span_t contribution(const run_t *run, uint32_t member)
{
    grpcomm_operation_t operation = operation_of(run);
    bool has_bytes = run->phase != LINING_UP && operation != GRPCOMM_BARRIER &&
                     (operation != GRPCOMM_XCAST || member == root_of(run));
    return (span_t){.owner = run->noise,
                    .data = run->noise->data + (scramble(run->round) + member) % WINDOWS,
                    .size = has_bytes ? run->trial.bytes : 0};
}

static bool is_right(const run_t *run, const blocks_t *result)
{
    unpacker_t payloads = {.rest = blocks_payloads(result)};
    for (uint32_t member = 0; member < run->size; member++) {
        span_t wanted = contribution(run, member), got = unpack_span(&payloads, wanted.size);
        if (payloads.failed || !same_bytes(got, wanted))
            return false;
    }
    return payloads.rest.size == 0;
}

static void note_failure(const trials_t *trials, const char *text)
{
    if (trials->run->answer.failures.count == 0)
        host_notes_add(&trials->run->answer.failures, trials->daemon->self, text);
}

static void discard_run(trials_t *trials)
{
    run_t *run = trials->run;
    trials->run = NULL;
    if (!run)
        return;
    grpcomm_group_t group = group_of(run, run->phase);
    grpcomm_cancel(collectives_base(trials->daemon->collectives), &group, run->round);
    collectives_meter(trials->daemon->collectives, NULL);
    timer_cancel(trials->next_round);
    timer_cancel(trials->deadline);
    grpcomm_choice_clear(&run->choice);
    nearness_clear(&run->nearness);
    payload_clear(&trial_question.answer, &run->answer);
    bytes_unref(run->noise);
    free(run->daemons);
    free(run);
}

static void report(trials_t *trials)
{
    run_t *run = trials->run;
    strv_t warnings = dataplane_warnings(trials->daemon->plane);
    for (size_t i = 0; i < warnings.count; i++)
        host_notes_add(&run->answer.warnings, trials->daemon->self, warnings.items[i]);
    strv_clear(&warnings);
    reducer_answer(run->asking, &run->answer);
    discard_run(trials);
}

static void start_clock(const trials_t *trials, run_t *run)
{
    for (route_t route = 0; route < ROUTES; route++)
        run->carried_before[route] = dataplane_carried(trials->daemon->plane, route);
    run->began = loop_now(trials->daemon->loop);
}

static void stop_clock(const trials_t *trials, run_t *run)
{
    const meter_t *meter = &run->meter;
    trial_result_t *result = &run->answer.result;
    result->seconds = loop_now(trials->daemon->loop) - run->began;
    result->sent = meter->sent;
    result->steps = meter->steps;
    result->busiest_daemon = run->self;
    result->busiest = (traffic_t){meter->sent.messages + meter->received.messages,
                                  meter->sent.bytes + meter->received.bytes};
    for (route_t route = 0; route < ROUTES; route++)
        if (dataplane_carried(trials->daemon->plane, route) > run->carried_before[route])
            result->routes |= 1U << route;
}

/* A daemon that gets a wrong result goes on, or the others would wait for it. */
static void on_done(void *context, const blocks_t *result, const char *failure)
{
    trials_t *trials = context;
    run_t *run = trials->run;
    if (!run)
        return;
    bool is_last = run->phase == TIMING && run->round + 1 >= run->trial.rounds;
    if (is_last)
        stop_clock(trials, run);
    if (failure)
        note_failure(trials, failure);
    else if ((is_last || run->phase == WARMING_UP) && !is_right(run, result))
        note_failure(trials, "the result has other bytes than the members gave");
    if (failure || is_last)
        run->phase = OVER;
    else if (run->phase == TIMING)
        run->round++;
    else if (++run->phase == TIMING)
        start_clock(trials, run);
    watch_trigger(trials->next_round);
}

static void start_round(void *context)
{
    trials_t *trials = context;
    run_t *run = trials->run;
    if (run->phase == OVER) { /* only now has the base let go of the component */
        report(trials);
        return;
    }
    double link_timeout = trials->daemon->fleet->params.dataplane_link_timeout;
    timer_set(trials->deadline,
              PATIENCE_FACTOR * MAX(link_timeout, 1) +
                  (double) run->size * run->trial.bytes / SLOWEST_BYTES_PER_SECOND);
    grpcomm_start(collectives_base(trials->daemon->collectives),
                  &(grpcomm_call_t){.group = group_of(run, run->phase),
                                    .operation = operation_of(run),
                                    .daemons = run->daemons,
                                    .size = run->size,
                                    .self = run->self,
                                    .root = root_of(run),
                                    .contribution = contribution(run, run->self),
                                    .done = on_done,
                                    .context = trials,
                                    .nearness = run->nearness,
                                    .choice = &run->choice});
}

static void on_deadline(void *context)
{
    trials_t *trials = context;
    const run_t *run = trials->run;
    grpcomm_group_t group = group_of(run, run->phase);
    size_t count;
    uint32_t *awaited =
        grpcomm_awaited(collectives_base(trials->daemon->collectives), &group, run->round, &count);
    for (size_t i = 0; i < count; i++)
        awaited[i] = run->daemons[awaited[i]];
    phrase_t stuck = phrase_of("it is stuck, waiting for %s",
                               fleet_phrase(trials->daemon->fleet, (idset_t){awaited, count}).text);
    note_failure(trials, count ? stuck.text : "it expects nothing, yet has not finished");
    report(trials);
}

/* False if this daemon is none of them. */
static bool find_members(run_t *run, const overlay_t *overlay, uint32_t first)
{
    uint32_t last = overlay_fleet(overlay)->size - 1, self = overlay_self(overlay);
    run->size = run->is_echo ? 2 : last + 1 - first;
    run->daemons = NEW_ARRAY(uint32_t, run->size);
    for (uint32_t member = 0; member < run->size; member++)
        run->daemons[member] = member + 1 == run->size ? last : first + member;
    run->self = self == last ? run->size - 1 : self - first;
    return run->self < run->size && run->daemons[run->self] == self;
}

/* A question that is asked again replaces the earlier one. */
static void respond(void *context, asking_t asking, const void *question)
{
    trials_t *trials = context;
    const trial_t *trial = question;
    discard_run(trials);
    const char *component = trial->component;
    uint32_t first = trials->daemon->fleet->head_has_ranks ? DAEMON_HEAD : DAEMON_HEAD + 1;
    run_t *run = trials->run = NEW(run_t);
    *run = (run_t){.asking = asking, .trial = *trial, .is_echo = !component};
    run->trial.component = NULL;
    problem_t problem = {0};
    if (run->is_echo)
        run->choice = echo_choice(run->trial.burst);
    if (!find_members(run, trials->daemon->overlay, first) ||
        (component &&
         !platform_load_algorithm(trials->daemon->platform, component, &run->choice, &problem))) {
        if (problem.status)
            note_failure(trials, problem.text);
        report(trials);
        return;
    }
    run->nearness =
        nearness_create(fences_switches(trials->daemon->fences), run->daemons, run->size);
    run->noise = bytes_create((size_t) run->trial.bytes + WINDOWS);
    randombytes_buf_deterministic(run->noise->data, run->noise->size,
                                  (const uint8_t[randombytes_SEEDBYTES]){0});
    run->meter.group = group_of(run, TIMING);
    collectives_meter(trials->daemon->collectives, &run->meter);
    watch_trigger(trials->next_round);
}

static void *create(daemon_parts_t *daemon)
{
    trials_t *trials = NEW(trials_t);
    *trials = (trials_t){.daemon = daemon,
                         .next_round = watch_timer(daemon->loop, start_round, trials),
                         .deadline = watch_timer(daemon->loop, on_deadline, trials)};
    reducer_respond(daemon->reducer, &trial_question, respond, trials);
    return trials;
}

static void destroy(void *state)
{
    trials_t *trials = state;
    discard_run(trials);
    watch_destroy(trials->next_round);
    watch_destroy(trials->deadline);
    free(trials);
}

DAEMON_HOOKS(bench, .create = create, .destroy = destroy)
