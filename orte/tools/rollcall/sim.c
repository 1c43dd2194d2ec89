/* rollcall sim */
#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <unistd.h>

#include "opal/util/bounds.h"
#include "opal/util/files.h"
#include "opal/util/json.h"
#include "opal/util/log.h"
#include "opal/util/text.h"
#include "orte/sim/sim.h"
#include "orte/tools/rollcall/commands.h"

static const char usage[] =
    "usage: rollcall sim --component NAME|FILE.so[,...] --daemons N [OPTION...]\n"
    "Runs collective algorithms in a modelled network, and verifies every daemon's result.\n\n"
    "  --operation OP     allgather (the default), barrier or xcast\n"
    "  --bytes N          from each daemon; k, M and G are powers of 1024 (1k)\n"
    "  --latency TIME     of a message, in ns, us, ms or s; a bare number is us (25us)\n"
    "  --overhead TIME    to send a message, and again to receive it (5us)\n"
    "  --bandwidth RATE   of each daemon, in Gbit/s (10)\n"
    "  --skew TIME        daemons start at random times up to this (0)\n"
    "  --seed N           for the skew and the data (1)\n"
    "  --json             print a line of JSON for each component\n"
    "  --trace FILE       write a timeline that Perfetto opens\n"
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
        *seed, *json, *trace;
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

static bool read_scenario(const arguments_t *given, scenario_t *scenario, problem_t *problem)
{
    uint32_t size;
    if (!given->daemons || !parse_count(given->daemons, 1, MAX_HOSTS, &size))
        return refuse(problem, "--daemons needs a whole number from 1 to %d", MAX_HOSTS);
    *scenario = scenario_default(size);
    double bytes = scenario->bytes;
    int64_t seed = 1;
    bool ok =
        read_operation(given->operation, &scenario->operation, problem) &&
        read_quantity("--bytes", given->bytes, sizes, &bytes, problem) &&
        read_quantity("--latency", given->latency, times, &scenario->latency, problem) &&
        read_quantity("--overhead", given->overhead, times, &scenario->overhead, problem) &&
        read_quantity("--skew", given->skew, times, &scenario->skew, problem) &&
        read_quantity("--bandwidth", given->bandwidth, rates, &scenario->bandwidth, problem) &&
        (scenario->bandwidth > 0 || refuse(problem, "--bandwidth must be above 0")) &&
        (bytes <= MAX_FRAME_BYTES || refuse(problem, "--bytes can be at most 1G")) &&
        (!given->seed || parse_integer(given->seed, 0, INT64_MAX, &seed) ||
         refuse(problem, "--seed needs a whole number, not \"%s\"", given->seed));
    scenario->bytes = ok && scenario->operation != GRPCOMM_BARRIER ? (uint32_t) bytes : 0;
    scenario->seed = (uint64_t) seed;
    return ok;
}

static void show_progress(void *name, uint64_t messages)
{
    fprintf(stderr, "\r\033[K%s: %" PRIu64 " messages", (const char *) name, messages);
}

static void print_json(const char *name, const scenario_t *scenario, const outcome_t *outcome)
{
    json_print(json_pack("{so si ss si sb so sI sI si s{si sI sI} sf}", "component",
                         json_from_text(name), "daemons", scenario->size, "operation",
                         grpcomm_operation_name(scenario->operation), "bytes_per_daemon",
                         scenario->bytes, "verified", outcome->verified, "failure",
                         json_from_text(outcome->verified ? NULL : outcome->failure), "messages",
                         (json_int_t) outcome->messages, "bytes", (json_int_t) outcome->bytes,
                         "steps", outcome->steps, "busiest", "daemon", outcome->busiest_daemon,
                         "messages", (json_int_t) outcome->busiest_messages, "bytes",
                         (json_int_t) outcome->busiest_bytes, "seconds", outcome->seconds));
}

static void print_size(uint64_t bytes)
{
    static const char *const units[] = {"B", "kB", "MB", "GB", "TB", "PB", "EB"};
    double size = (double) bytes;
    size_t unit = 0;
    for (; size >= 999.5; unit++)
        size /= 1000;
    printf(" %8.3g %-2s", size, units[unit]);
}

static void print_row(const char *name, const outcome_t *outcome)
{
    printf("%-12s %11" PRIu64, name, outcome->messages);
    print_size(outcome->bytes);
    printf(" %6u %14" PRIu64, outcome->steps, outcome->busiest_messages);
    print_size(outcome->busiest_bytes);
    printf(" %13.3f ms  %s\n", outcome->seconds * 1e3, outcome->verified ? "yes" : "NO");
}

static bool run_one(const grpcomm_choice_t *choice, scenario_t scenario, bool as_json)
{
    const char *name = choice->allgather.name;
    scenario.progress = isatty(STDERR_FILENO) ? show_progress : NULL;
    scenario.context = (void *) name;
    outcome_t outcome = simulate(choice, &scenario);
    if (scenario.progress)
        fputs("\r\033[K", stderr);
    if (as_json)
        print_json(name, &scenario, &outcome);
    else
        print_row(name, &outcome);
    fflush(stdout);
    if (!outcome.verified)
        log_notice("%s failed: %s", name, outcome.failure);
    return outcome.verified;
}

static void on_crash(int number)
{
    static const char text[] = "rollcall: the simulation crashed; `rollcall check` finds the "
                               "smallest size at which a component does\n";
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

static int run_all(const grpcomm_choice_t *choices, size_t count, scenario_t *scenario,
                   const arguments_t *given)
{
    if (given->trace && (count > 1 || !(scenario->trace = fopen(given->trace, "w")))) {
        log_notice("cannot write the trace %s: %s", given->trace,
                   count > 1 ? "it holds one component at a time" : strerror(errno));
        return STATUS_REFUSED;
    }
    if (!given->json)
        printf("%-12s %11s %11s %6s %14s %11s %16s  %s\n", "component", "messages", "bytes",
               "steps", "busiest: msgs", "bytes", "modelled time", "verified");
    explain_crashes();
    bool verified = true;
    for (size_t i = 0; i < count; i++)
        verified &= run_one(&choices[i], *scenario, given->json);
    if (!scenario->trace || (ferror(scenario->trace) | fclose(scenario->trace)) == 0)
        return verified ? 0 : 1;
    log_notice("cannot write the trace %s: %s", given->trace, strerror(errno));
    return STATUS_RUNTIME;
}

int sim_main(char **words)
{
    arguments_t given = {.components = "direct"};
    const flag_t flags[] = {{"--component", &given.components, false},
                            {"--daemons", &given.daemons, false},
                            {"--operation", &given.operation, false},
                            {"--bytes", &given.bytes, false},
                            {"--latency", &given.latency, false},
                            {"--overhead", &given.overhead, false},
                            {"--bandwidth", &given.bandwidth, false},
                            {"--skew", &given.skew, false},
                            {"--seed", &given.seed, false},
                            {"--json", &given.json, true},
                            {"--trace", &given.trace, false},
                            {0}};
    problem_t problem;
    scenario_t scenario;
    if (!read_flags(words, flags, usage, NULL, 0, &problem) ||
        !read_scenario(&given, &scenario, &problem))
        return problem_report(&problem);
    strv_t names = strv_split(given.components, ",");
    grpcomm_choice_t *choices = NEW_ARRAY(grpcomm_choice_t, names.count);
    bool ok = names.count > 0 || refuse(&problem, "--component needs a name");
    for (size_t i = 0; ok && i < names.count; i++)
        ok = load_algorithm(names.items[i], &choices[i], &problem);
    int status = ok ? run_all(choices, names.count, &scenario, &given) : problem_report(&problem);
    free(choices);
    strv_clear(&names);
    return status;
}
