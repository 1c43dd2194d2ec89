/* rollcall sim */
#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <unistd.h>

#include "opal/util/bounds.h"
#include "opal/util/files.h"
#include "opal/util/log.h"
#include "opal/util/text.h"
#include "orte/tools/rollcall/commands.h"
#include "orte/tools/rollcall/results.h"

static const char usage[] =
    "usage: rollcall sim --component NAME|FILE.so[,...] --daemons N[,...] [OPTION...]\n"
    "Runs collective algorithms in a modelled network, verifies every daemon's result, and\n"
    "compares the time with the least that the network allows.\n\n"
    "  --operation OP     allgather (the default), barrier or xcast\n"
    "  --bytes N[,...]    from each daemon; k, M and G are powers of 1024 (1k)\n"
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
    "  --seed N           for the skew and the data (1)\n"
    "  --json             print a line of JSON for each result\n"
    "  --csv FILE         write the results as CSV\n"
    "  --plot FILE        draw them, as SVG\n"
    "  --trace FILE       write a timeline of one run, which Perfetto opens\n"
    "  --mca NAME VALUE   set a parameter, such as grpcomm_direct_radix\n";

typedef struct {
    const char *suffix;
    double factor;
} unit_t;

static const unit_t times[] = {{"", 1e-6}, {"ns", 1e-9}, {"us", 1e-6}, {"ms", 1e-3}, {"s", 1}, {0}};
static const unit_t sizes[] = {{"", 1},        {"k", 1 << 10}, {"K", 1 << 10},
                               {"M", 1 << 20}, {"G", 1 << 30}, {0}};
static const unit_t rates[] = {{"", 1e9 / 8}, {"Gbit/s", 1e9 / 8}, {"Mbit/s", 1e6 / 8},
                               {"GB/s", 1e9}, {"MB/s", 1e6},       {0}};

typedef struct {
    const char *components, *daemons, *operation, *bytes, *latency, *overhead, *bandwidth, *skew,
        *burst, *rounds, *window, *connect, *switch_size, *uplink, *seed, *json, *csv, *plot,
        *trace;
} arguments_t;

static bool read_quantity(const char *flag, const char *text, const unit_t *units, double *value,
                          problem_t *problem)
{
    if (!text)
        return true;
    char *suffix;
    double number = strtod(text, &suffix);
    for (; units->suffix && suffix != text && number >= 0 && number < 1e15; units++) {
        if (same_text(suffix, units->suffix)) {
            *value = number * units->factor;
            return true;
        }
    }
    return refuse(problem, "%s cannot be \"%s\"; --help shows what it takes", flag, text);
}

static bool read_operation(const char *text, grpcomm_operation_t *operation, problem_t *problem)
{
    for (*operation = 0; *operation < GRPCOMM_OPERATIONS; ++*operation)
        if (!text || same_text(text, grpcomm_operation_name(*operation)))
            return true;
    return refuse(problem, "--operation must be allgather, barrier or xcast, not \"%s\"", text);
}

static bool read_network(const arguments_t *given, network_model_t *network, problem_t *problem)
{
    return read_quantity("--window", given->window, sizes, &network->window, problem) &&
           read_quantity("--burst", given->burst, sizes, &network->burst, problem) &&
           read_quantity("--latency", given->latency, times, &network->latency, problem) &&
           read_quantity("--overhead", given->overhead, times, &network->overhead, problem) &&
           read_quantity("--connect", given->connect, times, &network->connect, problem) &&
           read_quantity("--bandwidth", given->bandwidth, rates, &network->bandwidth, problem) &&
           read_quantity("--uplink", given->uplink, rates, &network->uplink, problem) &&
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
    double bytes = 0;
    int64_t seed = 1;
    bool ok = (parse_count(daemons, 1, MAX_HOSTS, &scenario->size) ||
               refuse(problem, "--daemons needs a whole number from 1 to %d, not \"%s\"", MAX_HOSTS,
                      daemons)) &&
              read_operation(given->operation, &scenario->operation, problem) &&
              read_quantity("--bytes", size, sizes, &bytes, problem) &&
              read_quantity("--skew", given->skew, times, &scenario->skew, problem) &&
              read_network(given, &scenario->network, problem) &&
              (bytes <= MAX_FRAME_BYTES || refuse(problem, "--bytes can be at most 1G")) &&
              (!given->rounds || parse_count(given->rounds, 1, 1000, &scenario->rounds) ||
               refuse(problem, "--rounds needs a whole number from 1 to 1000")) &&
              (!given->seed || parse_integer(given->seed, 0, INT64_MAX, &seed) ||
               refuse(problem, "--seed needs a whole number, not \"%s\"", given->seed));
    scenario->bytes = ok && scenario->operation != GRPCOMM_BARRIER ? (uint32_t) bytes : 0;
    scenario->seed = (uint64_t) seed;
    return ok;
}

/* Every component in every scenario, with the components next to each other. */
typedef struct {
    grpcomm_choice_t *choices;
    size_t choice_count;
    result_t *results;
    size_t count;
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
        result_t *result = APPEND(runs->results, runs->count);
        result->component = runs->choices[i % names.count].allgather.name;
        ok =
            read_scenario(given, daemons.items[i / names.count % daemons.count],
                          bytes.items[i / names.count / daemons.count], &result->scenario, problem);
    }
    strv_clear(&names);
    strv_clear(&daemons);
    strv_clear(&bytes);
    return ok && (!given->trace || runs->count == 1 ||
                  refuse(problem,
                         "cannot write the trace %s: it holds one component at a time, at one size",
                         given->trace));
}

/* Away from a terminal, only a long run says how far it has got. */
static void show_progress(void *context, uint64_t messages)
{
    enum { MESSAGES_FOR_A_LINE = 1 << 23 };
    const result_t *result = context;
    bool is_terminal = isatty(STDERR_FILENO);
    if (is_terminal || messages % MESSAGES_FOR_A_LINE == 0)
        fprintf(stderr, "%s%s on %u daemons: %" PRIu64 " messages so far%s",
                is_terminal ? "\r\033[K" : "", result->component, result->scenario.size, messages,
                is_terminal ? "" : "\n");
}

static bool run_one(const grpcomm_choice_t *choice, result_t *result, bool as_json)
{
    result->scenario.progress = show_progress;
    result->scenario.context = result;
    result->outcome = simulate(choice, &result->scenario);
    if (isatty(STDERR_FILENO))
        fputs("\r\033[K", stderr);
    (as_json ? result_print_json : result_print_row)(result);
    fflush(stdout);
    if (!result->outcome.verified)
        log_notice("%s failed: %s", result->component, result->outcome.failure);
    return result->outcome.verified;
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

typedef struct {
    const char *kind, *path;
    results_writer_t *write;
    FILE *file;
} output_t;

static int report_output_error(const output_t *output, int status)
{
    log_notice("cannot write the %s %s: %s", output->kind, output->path, strerror(errno));
    return status;
}

/* The files are opened first, so that a long run is not lost for want of one. */
static int run_all(runs_t *runs, const arguments_t *given)
{
    output_t outputs[] = {{"trace", .path = given->trace},
                          {"table", given->csv, .write = results_write_csv},
                          {"plot", given->plot, .write = results_write_svg}};
    int status = 0;
    for (output_t *output = outputs; output < outputs + COUNT_OF(outputs); output++)
        if (output->path && !(output->file = fopen(output->path, "w")))
            return report_output_error(output, STATUS_REFUSED);
    if (!given->json)
        result_print_heading();
    explain_crashes();
    for (size_t i = 0; i < runs->count; i++) {
        runs->results[i].scenario.trace = outputs->file;
        status |= !run_one(&runs->choices[i % runs->choice_count], &runs->results[i], given->json);
    }
    for (output_t *output = outputs; output < outputs + COUNT_OF(outputs); output++) {
        if (output->file && output->write)
            output->write(output->file, runs->results, runs->count);
        if (output->file && (ferror(output->file) | fclose(output->file)) != 0)
            status = report_output_error(output, STATUS_RUNTIME);
    }
    return status;
}

int sim_main(char **words)
{
    arguments_t given = {.components = "direct", .daemons = "", .bytes = "1k"};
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
                            {"--json", &given.json, true},
                            {"--csv", &given.csv, false},
                            {"--plot", &given.plot, false},
                            {"--trace", &given.trace, false},
                            {0}};
    problem_t problem;
    runs_t runs = {0};
    bool ok = read_flags(words, flags, usage, NULL, 0, &given.components, &problem) &&
              plan_runs(&given, &runs, &problem);
    int status = ok ? run_all(&runs, &given) : problem_report(&problem);
    for (size_t i = 0; i < runs.choice_count; i++)
        grpcomm_choice_clear(&runs.choices[i]);
    free(runs.choices);
    free(runs.results);
    return status;
}
