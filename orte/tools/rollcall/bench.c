/* rollcall bench */
#include <signal.h>
#include <unistd.h>

#include "opal/mca/params.h"
#include "opal/util/bounds.h"
#include "opal/util/log.h"
#include "opal/util/loop.h"
#include "opal/util/text.h"
#include "orte/features/bench/bench.h"
#include "orte/tools/cli/client.h"
#include "orte/tools/rollcall/commands.h"
#include "orte/tools/rollcall/quantities.h"
#include "orte/tools/rollcall/results.h"

static const char usage[] =
    "usage: rollcall bench [mpirun's host options and --mca]... [OPTION...]\n"
    "Starts a daemon on each host, as mpirun would, and measures the network between the first "
    "and\n"
    "the last. It then times collective algorithms among the daemons, verifies their results, and\n"
    "compares each time with the bound and with the simulator's prediction.\n\n"
    "  --component NAME|FILE.so[,...]\n"
    "                     (direct)\n" COLLECTIVE_OPTIONS_HELP RESULT_OPTIONS_HELP;

/* A time is the median of so many trials, each of which is to take about so long. */
enum { TRIALS = 5, FEWEST_TRIALS = 3 };
#define TRIAL_SECONDS 0.1

enum { BURST = 33, FIRST_BULK_BYTES = 64 << 10, MOST_BULK_BYTES = 16 << 20 };
#define BULK_SECONDS 0.05

enum { MOST_MODELLED_ROUNDS = 20 };
#define PROGRESS_LINE_SECONDS 10.0

typedef struct {
    int head;       /* the socket to it */
    int status;     /* to exit with, once the head has given up; or 0 */
    double said_at; /* when the user last saw anything */
    network_model_t network;
} bench_t;

typedef struct {
    trial_result_t result;
    uint32_t rounds;
    char failure[sizeof(((outcome_t *) NULL)->failure)]; /* empty if there is none */
} sample_t;

/* Away from a terminal, only a long run says how far it has got. */
static void show_progress(bench_t *bench, const trial_t *trial, int done)
{
    if (!isatty(STDERR_FILENO) && monotonic_seconds() < bench->said_at + PROGRESS_LINE_SECONDS)
        return;
    bench->said_at = monotonic_seconds();
    progress_show("%s, with %u bytes: trial %d",
                  trial->component ? trial->component : "the network", trial->bytes, done + 1);
}

/* Prints the notices that come first. NULL if the head has given up. The message points into the
 * frame, which the caller unrefs. */
static bytes_t *await_message(bench_t *bench, message_type_t type, message_t *message)
{
    for (bytes_t *frame; !bench->status && (frame = frame_read(bench->head)); bytes_unref(frame)) {
        if (message_decode(span_of(frame), (span_t){0}, 0, message) && message->type == type)
            return frame;
        message_release(message);
        progress_clear();
        int status = client_take_reply(frame, NULL);
        bench->status = MAX(status, 0);
    }
    if (!bench->status)
        bench->status = problem_report(&(problem_t){STATUS_RUNTIME, "the daemons' head has died"});
    return NULL;
}

/* False if the head has given up, or the collective has failed. */
static bool run_trial(bench_t *bench, const trial_t *trial, int done, sample_t *sample)
{
    *sample = (sample_t){.rounds = trial->rounds};
    show_progress(bench, trial, done);
    client_send_more(bench->head, &(message_t){.type = MSG_TRIAL, .payload = (trial_t *) trial});
    message_t reply;
    bytes_t *frame = await_message(bench, MSG_TRIED, &reply);
    if (!frame)
        return false;
    const tried_t *tried = reply.payload;
    sample->result = tried->result;
    snprintf(sample->failure, sizeof sample->failure, "%s", tried->failure);
    message_release(&reply);
    bytes_unref(frame);
    return !*sample->failure;
}

static double seconds_of(const sample_t *sample)
{
    return sample->result.seconds / sample->rounds;
}

static int by_seconds(const void *a, const void *b)
{
    return (seconds_of(a) > seconds_of(b)) - (seconds_of(a) < seconds_of(b));
}

/* A short trial first finds how many rounds will fill the time. */
static bool measure(bench_t *bench, trial_t trial, sample_t *median)
{
    trial.rounds = 2;
    if (!run_trial(bench, &trial, 0, median))
        return false;
    double fitting = TRIAL_SECONDS / MAX(seconds_of(median), 1e-9);
    trial.rounds = (uint32_t) MIN(MAX(fitting, 4), MOST_TRIAL_ROUNDS);
    int count = fitting < 1 ? FEWEST_TRIALS : TRIALS;
    sample_t samples[TRIALS];
    for (int i = 0; i < count; i++) {
        if (!run_trial(bench, &trial, i + 1, median))
            return false;
        samples[i] = *median;
    }
    qsort(samples, (size_t) count, sizeof *samples, by_seconds);
    *median = samples[count / 2];
    return true;
}

/* The size grows until the bytes take long enough to time, and to use up a rate limiter's burst. */
static bool measure_bandwidth(bench_t *bench, double round_trip, sample_t *sample)
{
    trial_t trial = {.bytes = FIRST_BULK_BYTES, .burst = 1, .rounds = 2};
    bool ok;
    while ((ok = run_trial(bench, &trial, 0, sample)) && trial.bytes < MOST_BULK_BYTES &&
           seconds_of(sample) < BULK_SECONDS)
        trial.bytes *= 4;
    if (!ok || !measure(bench, trial, sample))
        return false;
    bench->network.bandwidth =
        trial.bytes / MAX(seconds_of(sample) - round_trip, seconds_of(sample) / 2);
    return true;
}

/* In the model a lone message takes the latency and the overhead, and each further one of a burst
 * adds the overhead. */
static bool measure_network(bench_t *bench, sample_t *sample)
{
    network_model_t *network = &bench->network;
    if (!measure(bench, (trial_t){.burst = 1}, sample))
        return false;
    double round_trip = seconds_of(sample);
    if (!measure(bench, (trial_t){.burst = BURST}, sample))
        return false;
    network->overhead = MIN(MAX(seconds_of(sample) - round_trip, 0) / (BURST - 1), round_trip / 2);
    network->latency = round_trip / 2 - network->overhead;
    return measure_bandwidth(bench, round_trip, sample);
}

static uint64_t per_round(uint64_t total, const sample_t *sample)
{
    return (total + sample->rounds / 2) / sample->rounds;
}

static outcome_t outcome_of(const sample_t *sample)
{
    const trial_result_t *result = &sample->result;
    outcome_t outcome = {.verified = !*sample->failure,
                         .messages = per_round(result->sent.messages, sample),
                         .bytes = per_round(result->sent.bytes, sample),
                         .steps = result->steps,
                         .busiest_daemon = result->busiest_daemon,
                         .busiest_messages = per_round(result->busiest.messages, sample),
                         .busiest_bytes = per_round(result->busiest.bytes, sample),
                         .seconds = seconds_of(sample)};
    memcpy(outcome.failure, sample->failure, sizeof outcome.failure);
    return outcome;
}

/* Rounds overlap a little, in the model as on the hosts. */
static double predict(const result_t *result, uint32_t rounds)
{
    grpcomm_choice_t choice = {0};
    scenario_t scenario = result->scenario;
    scenario.rounds = MIN(rounds, MOST_MODELLED_ROUNDS);
    double seconds = grpcomm_choice_load_named(result->component, &choice, &(problem_t){0})
                         ? simulate(&choice, &scenario).seconds / scenario.rounds
                         : 0;
    grpcomm_choice_clear(&choice);
    return seconds;
}

/* False if the head has given up. */
static bool time_collective(bench_t *bench, result_t *result)
{
    scenario_t *scenario = &result->scenario;
    scenario->network = bench->network;
    sample_t sample;
    measure(bench,
            (trial_t){.component = (char *) result->component,
                      .operation = scenario->operation,
                      .bytes = scenario->bytes},
            &sample);
    result->outcome = outcome_of(&sample);
    result->measured = (measurement_t){
        .rounds = sample.rounds,
        .routes = sample.result.routes,
        .modelled_seconds =
            !bench->status && result->outcome.verified ? predict(result, sample.rounds) : 0};
    return !bench->status;
}

/* Only the results that were made are kept. */
static int run_all(bench_t *bench, results_t *results)
{
    size_t planned = results->count;
    results->count = 0;
    sample_t sample;
    if (!measure_network(bench, &sample)) {
        progress_clear();
        if (!bench->status)
            log_notice("the network could not be measured: %s", sample.failure);
        return bench->status ? bench->status : STATUS_RUNTIME;
    }
    results_print_network(results, &bench->network, sample.result.routes);
    int status = 0;
    for (; results->count < planned; results->count++) {
        if (!time_collective(bench, &results->items[results->count]))
            return bench->status;
        status |= !results_print(results, &results->items[results->count]);
        bench->said_at = monotonic_seconds();
    }
    return status;
}

/* What is to be timed: each component in each scenario. */
typedef struct {
    scenario_t *scenarios;
    size_t scenario_count;
    strv_t components;
} plan_t;

static bool plan_scenarios(const char *operation, const char *bytes, plan_t *plan,
                           problem_t *problem)
{
    strv_t sizes = strv_split(bytes, ",");
    bool ok = sizes.count > 0 || refuse(problem, "--bytes needs a size");
    for (size_t i = 0; ok && i < sizes.count; i++) {
        scenario_t *scenario = APPEND(plan->scenarios, plan->scenario_count);
        *scenario = scenario_default(0);
        ok = read_collective(operation, sizes.items[i], scenario, problem);
    }
    strv_clear(&sizes);
    return ok;
}

/* The parameter has the components' names by now, in place of any files. If it names none, the one
 * that a job would use is timed. */
static bool plan_components(plan_t *plan, problem_t *problem)
{
    selection_t selection;
    bool ok = components_select("grpcomm", param_text("grpcomm"), &selection, problem);
    if (selection.named)
        plan->components = strv_split(param_text("grpcomm"), ", ");
    else if (ok)
        strv_add(&plan->components, selection.items[0]->descriptor.name);
    free(selection.items);
    return ok && (!selection.named || plan->components.count == selection.count ||
                  refuse(problem, "two of the components %s have one name; rename one of them",
                         param_text("grpcomm")));
}

static bool plan_results(const plan_t *plan, uint32_t daemons, results_t *results,
                         problem_t *problem)
{
    if (daemons < 2)
        return refuse(problem, "bench needs at least two hosts; name them with -H or --hostfile, "
                               "or run it in an allocation");
    for (size_t i = 0; i < plan->scenario_count; i++) {
        scenario_t scenario = plan->scenarios[i];
        scenario.size = daemons;
        if ((uint64_t) scenario.bytes * (scenario.operation == GRPCOMM_XCAST ? 1 : daemons) >
            MAX_PAYLOAD_BYTES)
            return refuse(
                problem,
                "with --bytes %u, the result on %u daemons would be past the limit of %d MB",
                scenario.bytes, daemons, MAX_FRAME_BYTES >> 20);
        for (size_t j = 0; j < plan->components.count; j++)
            *APPEND(results->items, results->count) =
                (result_t){.component = plan->components.items[j], .scenario = scenario};
    }
    return true;
}

/* Takes the socket. */
static int run_on_daemons(int head, plan_t *plan, results_t *results)
{
    bench_t bench = {.head = head, .said_at = monotonic_seconds()};
    message_t ready;
    problem_t problem;
    signal(SIGPIPE, SIG_IGN);
    client_send(head, &(message_t){.type = MSG_BENCH});
    bytes_t *frame = await_message(&bench, MSG_BENCH_READY, &ready);
    int status = bench.status;
    if (frame)
        status = plan_components(plan, &problem) &&
                         plan_results(plan, *(uint32_t *) ready.payload, results, &problem) &&
                         results_open(results, &problem)
                     ? results_close(results, run_all(&bench, results))
                     : problem_report(&problem);
    if (frame)
        message_release(&ready);
    bytes_unref(frame);
    client_send_more(head, &(message_t){.type = MSG_STOP});
    client_await_exit(head);
    return status;
}

/* The launch takes the components to the daemons as it does for a job. */
static int start_daemons_with(const char *components, char **host_options, problem_t *problem)
{
    strv_t words = {0};
    if (components)
        strv_extend(&words, (char *[]){"--mca", "grpcomm", (char *) components, NULL});
    strv_extend(&words, host_options);
    int head = start_daemons(words.count ? words.items : host_options,
                             (daemons_wanted_t){.subcommand = "bench"}, problem);
    strv_clear(&words);
    return head;
}

int bench_main(char **words)
{
    const char *components = NULL, *operation = NULL, *bytes = "1k";
    results_t results = {.are_measured = true};
    const flag_t flags[] = {{"--component", &components, false},
                            {"--operation", &operation, false},
                            {"--bytes", &bytes, false},
                            {"--json", &results.json, true},
                            {"--csv", &results.csv.path, false},
                            {"--plot", &results.plot.path, false},
                            {0}};
    problem_t problem;
    plan_t plan = {0};
    bool ok = take_flags(words, flags, usage, &problem) &&
              (!components || *components || refuse(&problem, "--component needs a name")) &&
              plan_scenarios(operation, bytes, &plan, &problem);
    int head = ok ? start_daemons_with(components, words, &problem) : -1;
    int status = head < 0 ? problem_report(&problem) : run_on_daemons(head, &plan, &results);
    strv_clear(&plan.components);
    free(plan.scenarios);
    free(results.items);
    return status;
}
