/* rollcall sim */
#include <inttypes.h>
#include <signal.h>
#include <unistd.h>

#include "opal/sys/files.h"
#include "opal/util/bounds.h"
#include "opal/util/log.h"
#include "opal/util/text.h"
#include "orte/tools/rollcall/commands.h"
#include "orte/tools/rollcall/quantities.h"
#include "orte/tools/rollcall/results.h"

static const char usage[] =
    "usage: rollcall sim --component NAME|FILE.so[,...] --daemons N[,...] [OPTION...]\n"
    "Runs collective algorithms in a modelled network, verifies every daemon's result, and\n"
    "compares the time with the least that the network allows.\n\n" COLLECTIVE_OPTIONS_HELP
    "  --latency TIME     of a message, in ns, us, ms or s; a bare number is us (25us)\n"
    "  --overhead TIME    that a message holds each end's port for, beside its bytes; the two\n"
    "                     ends do so at the same time, so a lone message pays it once (5us)\n"
    "  --bandwidth RATE   of each daemon, in Gbit/s or Mbit/s (10)\n"
    "  --burst BYTES      that an idle port passes at once, as under a rate limiter (0)\n"
    "  --window BYTES     beyond which a message blocks a port's other direction too, as\n"
    "                     under TCP on a link with deep queues (no limit)\n"
    "  --connect TIME     to open a link, before two daemons' first message (0)\n"
    "  --switch-size N    daemons under each switch (all)\n"
    "  --uplink RATE      of each switch (no limit)\n"
    "  --skew TIME        daemons start at random times up to this (0)\n"
    "  --rounds N         collectives back to back; the results are for all of them (1)\n"
    "  --seed N           for the skew and the data (1)\n" RESULT_OPTIONS_HELP
    "  --trace FILE       write a timeline of one run, which Perfetto opens\n"
    "  --mca NAME VALUE   set a parameter, such as grpcomm_direct_radix\n";

typedef struct {
    const char *components, *daemons, *operation, *bytes, *latency, *overhead, *bandwidth, *skew,
        *burst, *rounds, *window, *connect, *switch_size, *uplink, *seed;
} arguments_t;

static bool read_network(const arguments_t *given, network_model_t *network, problem_t *problem)
{
    return read_quantity("--window", given->window, QUANTITY_SIZE, &network->window, problem) &&
           read_quantity("--burst", given->burst, QUANTITY_SIZE, &network->burst, problem) &&
           read_quantity("--latency", given->latency, QUANTITY_TIME, &network->latency, problem) &&
           read_quantity("--overhead", given->overhead, QUANTITY_TIME, &network->overhead,
                         problem) &&
           read_quantity("--connect", given->connect, QUANTITY_TIME, &network->connect, problem) &&
           read_quantity("--bandwidth", given->bandwidth, QUANTITY_RATE, &network->bandwidth,
                         problem) &&
           read_quantity("--uplink", given->uplink, QUANTITY_RATE, &network->uplink, problem) &&
           (network->bandwidth > 0 || refuse(problem, "--bandwidth must be above 0")) &&
           (!given->uplink || (network->uplink > 0 && given->switch_size) ||
            refuse(problem, "--uplink must be above 0, and needs --switch-size")) &&
           (!given->switch_size ||
            parse_count(given->switch_size, 1, MAX_HOSTS, &network->switch_size) ||
            refuse(problem, "--switch-size needs a whole number from 1 to %d", MAX_HOSTS));
}

static bool read_scenario(const arguments_t *given, const char *daemons, const char *size,
                          scenario_t *scenario, problem_t *problem)
{
    *scenario = scenario_default(0);
    int64_t seed = 1;
    bool ok = (parse_count(daemons, 1, MAX_HOSTS, &scenario->size) ||
               refuse(problem, "--daemons needs a whole number from 1 to %d, not \"%s\"", MAX_HOSTS,
                      daemons)) &&
              read_collective(given->operation, size, scenario, problem) &&
              read_quantity("--skew", given->skew, QUANTITY_TIME, &scenario->skew, problem) &&
              read_network(given, &scenario->network, problem) &&
              (!given->rounds || parse_count(given->rounds, 1, 1000, &scenario->rounds) ||
               refuse(problem, "--rounds needs a whole number from 1 to 1000")) &&
              (!given->seed || parse_integer(given->seed, 0, INT64_MAX, &seed) ||
               refuse(problem, "--seed needs a whole number, not \"%s\"", given->seed));
    scenario->seed = (uint64_t) seed;
    return ok;
}

/* Every component in every scenario, with the components next to each other. */
typedef struct {
    grpcomm_choice_t *choices;
    size_t choice_count;
    results_t results;
} runs_t;

static bool plan_runs(const arguments_t *given, runs_t *runs, problem_t *problem)
{
    strv_t names = strv_split(given->components, ","), daemons = strv_split(given->daemons, ","),
           bytes = strv_split(given->bytes, ",");
    bool ok = (names.count > 0 || refuse(problem, "--component needs a name")) &&
              (bytes.count > 0 || refuse(problem, "--bytes needs a size")) &&
              (daemons.count > 0 ||
               refuse(problem, "--daemons needs a whole number from 1 to %d", MAX_HOSTS));
    for (size_t i = 0; ok && i < names.count; i++)
        ok = grpcomm_choice_load(find_algorithm(names.items[i], problem),
                                 APPEND(runs->choices, runs->choice_count), problem);
    for (size_t i = 0; ok && i < bytes.count * daemons.count * names.count; i++) {
        result_t *result = APPEND(runs->results.items, runs->results.count);
        result->component = runs->choices[i % names.count].allgather.name;
        ok =
            read_scenario(given, daemons.items[i / names.count % daemons.count],
                          bytes.items[i / names.count / daemons.count], &result->scenario, problem);
    }
    strv_clear(&names);
    strv_clear(&daemons);
    strv_clear(&bytes);
    return ok && (!runs->results.trace.path || runs->results.count == 1 ||
                  refuse(problem,
                         "cannot write the trace %s: it holds one component at a time, at one size",
                         runs->results.trace.path));
}

/* Away from a terminal, only a long run says how far it has got. */
static void show_progress(void *context, uint64_t messages)
{
    enum { MESSAGES_FOR_A_LINE = 1 << 23 };
    const result_t *result = context;
    if (isatty(STDERR_FILENO) || messages % MESSAGES_FOR_A_LINE == 0)
        progress_show("%s on %u daemons: %" PRIu64 " messages so far", result->component,
                      result->scenario.size, messages);
}

static void on_crash(int number)
{
    static const char text[] =
        "rollcall: the simulation crashed; `rollcall check` says where a component does\n";
    write_fully(STDERR_FILENO, text, sizeof text - 1);
    raise(number);
}

/* The process still dies of the signal, so a debugger or a core file shows where. */
static void explain_crashes(void)
{
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL};
    const struct sigaction action = {.sa_handler = on_crash, .sa_flags = SA_RESETHAND};
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        sigaction(faults[i], &action, NULL);
}

static int run_all(runs_t *runs)
{
    results_t *results = &runs->results;
    int status = 0;
    explain_crashes();
    for (size_t i = 0; i < results->count; i++) {
        result_t *result = &results->items[i];
        result->scenario.trace = results->trace.file;
        result->scenario.progress = show_progress;
        result->scenario.context = result;
        result->outcome = simulate(&runs->choices[i % runs->choice_count], &result->scenario);
        status |= !results_print(results, result);
    }
    return results_close(results, status);
}

int sim_main(char **words)
{
    arguments_t given = {.components = "direct", .daemons = "", .bytes = "1k"};
    runs_t runs = {0};
    const flag_t flags[] = {{"--component", &given.components, false},
                            {"--daemons", &given.daemons, false},
                            {"--operation", &given.operation, false},
                            {"--bytes", &given.bytes, false},
                            {"--latency", &given.latency, false},
                            {"--overhead", &given.overhead, false},
                            {"--bandwidth", &given.bandwidth, false},
                            {"--burst", &given.burst, false},
                            {"--window", &given.window, false},
                            {"--rounds", &given.rounds, false},
                            {"--connect", &given.connect, false},
                            {"--switch-size", &given.switch_size, false},
                            {"--uplink", &given.uplink, false},
                            {"--skew", &given.skew, false},
                            {"--seed", &given.seed, false},
                            {"--json", &runs.results.json, true},
                            {"--csv", &runs.results.csv.path, false},
                            {"--plot", &runs.results.plot.path, false},
                            {"--trace", &runs.results.trace.path, false},
                            {0}};
    problem_t problem;
    bool ok = read_flags(words, flags, usage, NULL, 0, &given.components, &problem) &&
              plan_runs(&given, &runs, &problem) && results_open(&runs.results, &problem);
    int status = ok ? run_all(&runs) : problem_report(&problem);
    for (size_t i = 0; i < runs.choice_count; i++)
        grpcomm_choice_clear(&runs.choices[i]);
    free(runs.choices);
    free(runs.results.items);
    return status;
}
