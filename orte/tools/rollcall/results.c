#include "orte/tools/rollcall/results.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include "opal/util/json.h"
#include "opal/util/log.h"
#include "opal/util/text.h"
#include "orte/proto/route.h"
#include "orte/tools/rollcall/plot.h"

void progress_clear(void)
{
    if (isatty(STDERR_FILENO))
        fputs("\r\033[K", stderr);
}

void progress_show(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    progress_clear();
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    if (!isatty(STDERR_FILENO))
        fputc('\n', stderr);
}

/* Such as "rdma+tcp". Valid until the next call. */
static const char *describe_routes(uint32_t routes)
{
    static char text[32];
    size_t length = 0;
    for (route_t route = 0; route < ROUTES; route++)
        if (routes & 1U << route)
            length += (size_t) snprintf(text + length, sizeof text - length, "%s%s",
                                        length ? "+" : "", route_name(route));
    return length ? lower_case(text) : "none";
}

static double ratio_of(const result_t *result)
{
    double bound = scenario_bound(&result->scenario);
    return bound > 0 ? result->outcome.seconds / bound : 1;
}

static json_t *measurement_as_json(const result_t *result)
{
    const network_model_t *network = &result->scenario.network;
    return json_pack("{sf ss si s{sf sf sf}}", "modelled_seconds",
                     result->measured.modelled_seconds, "transport",
                     describe_routes(result->measured.routes), "rounds", result->measured.rounds,
                     "network", "latency_seconds", network->latency, "overhead_seconds",
                     network->overhead, "bytes_per_second", network->bandwidth);
}

static void print_json(const result_t *result, bool is_measured)
{
    const scenario_t *scenario = &result->scenario;
    const outcome_t *outcome = &result->outcome;
    json_t *object =
        json_pack("{so si ss si sb so sI sI si s{si sI sI} sf sf sf}", "component",
                  json_from_text(result->component), "daemons", scenario->size, "operation",
                  grpcomm_operation_name(scenario->operation), "bytes_per_daemon", scenario->bytes,
                  "verified", outcome->verified, "failure",
                  json_from_text(outcome->verified ? NULL : outcome->failure), "messages",
                  (json_int_t) outcome->messages, "bytes", (json_int_t) outcome->bytes, "steps",
                  outcome->steps, "busiest", "daemon", outcome->busiest_daemon, "messages",
                  (json_int_t) outcome->busiest_messages, "bytes",
                  (json_int_t) outcome->busiest_bytes, "seconds", outcome->seconds, "bound_seconds",
                  scenario_bound(scenario), "ratio", ratio_of(result));
    json_t *more = is_measured ? measurement_as_json(result) : NULL;
    if (more)
        json_object_update(object, more);
    json_decref(more);
    json_print(object);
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

static void print_heading(bool is_measured)
{
    printf("%-12s %11s %11s %6s %14s %11s %16s %16s %6s", "component", "messages", "bytes", "steps",
           "busiest: msgs", "bytes", is_measured ? "measured time" : "modelled time", "bound",
           "ratio");
    if (is_measured)
        printf(" %16s %10s", "modelled time", "transport");
    printf(" %8s %11s  %s\n", "daemons", "from each", "verified");
}

static void print_row(const result_t *result, bool is_measured)
{
    const outcome_t *outcome = &result->outcome;
    printf("%-12s %11" PRIu64, result->component, outcome->messages);
    print_size(outcome->bytes);
    printf(" %6u %14" PRIu64, outcome->steps, outcome->busiest_messages);
    print_size(outcome->busiest_bytes);
    printf(" %13.3f ms %13.3f ms %6.2f", outcome->seconds * 1e3,
           scenario_bound(&result->scenario) * 1e3, ratio_of(result));
    if (is_measured)
        printf(" %13.3f ms %10s", result->measured.modelled_seconds * 1e3,
               describe_routes(result->measured.routes));
    printf(" %8u", result->scenario.size);
    print_size(result->scenario.bytes);
    printf("  %s\n", outcome->verified ? "yes" : "NO");
}

bool results_print(const results_t *results, const result_t *result)
{
    progress_clear();
    if (!results->json && result == results->items)
        print_heading(results->are_measured);
    (results->json ? print_json : print_row)(result, results->are_measured);
    fflush(stdout);
    if (!result->outcome.verified)
        log_notice("%s failed: %s", result->component, result->outcome.failure);
    return result->outcome.verified;
}

/* As options for `rollcall sim`. In JSON, each result has them. */
void results_print_network(const results_t *results, const network_model_t *network,
                           uint32_t routes)
{
    progress_clear();
    if (!results->json)
        printf("The network, over %s: --latency %.1fus --overhead %.1fus --bandwidth %.4gGbit/s\n",
               describe_routes(routes), network->latency * 1e6, network->overhead * 1e6,
               network->bandwidth * 8e-9);
    fflush(stdout);
}

static void write_quoted(FILE *out, const char *text)
{
    fputc('"', out);
    for (; *text; text++)
        fprintf(out, *text == '"' ? "\"%c" : "%c", *text);
    fputc('"', out);
}

static void write_csv(FILE *out, const results_t *results)
{
    fprintf(out,
            "component,operation,daemons,bytes_per_daemon,messages,bytes,steps,seconds,"
            "bound_seconds,ratio,verified%s\n",
            results->are_measured ? ",modelled_seconds,transport" : "");
    for (size_t i = 0; i < results->count; i++) {
        const result_t *result = &results->items[i];
        const scenario_t *scenario = &result->scenario;
        const outcome_t *outcome = &result->outcome;
        write_quoted(out, result->component);
        fprintf(out, ",%s,%u,%u,%" PRIu64 ",%" PRIu64 ",%u,%.9g,%.9g,%.4g,%s",
                grpcomm_operation_name(scenario->operation), scenario->size, scenario->bytes,
                outcome->messages, outcome->bytes, outcome->steps, outcome->seconds,
                scenario_bound(scenario), ratio_of(result), outcome->verified ? "true" : "false");
        if (results->are_measured)
            fprintf(out, ",%.9g,%s", result->measured.modelled_seconds,
                    describe_routes(result->measured.routes));
        fputc('\n', out);
    }
}

static bool fail_to_write(const result_file_t *output, const char *kind, int status,
                          problem_t *problem)
{
    return fail_with(problem, status, "cannot write the %s %s: %s", kind, output->path,
                     strerror(errno));
}

static bool open_file(result_file_t *output, const char *kind, problem_t *problem)
{
    return !output->path || (output->file = fopen(output->path, "we")) ||
           fail_to_write(output, kind, STATUS_REFUSED, problem);
}

bool results_open(results_t *results, problem_t *problem)
{
    return open_file(&results->trace, "trace", problem) &&
           open_file(&results->csv, "table", problem) && open_file(&results->plot, "plot", problem);
}

static int close_file(const result_file_t *output, const char *kind, int status)
{
    problem_t problem;
    bool ok = !output->file || (ferror(output->file) | fclose(output->file)) == 0 ||
              fail_to_write(output, kind, STATUS_RUNTIME, &problem);
    return ok ? status : problem_report(&problem);
}

int results_close(results_t *results, int status)
{
    if (results->csv.file)
        write_csv(results->csv.file, results);
    if (results->plot.file && results->count > 0)
        plot_write_svg(results->plot.file, results);
    status = close_file(&results->trace, "trace", status);
    status = close_file(&results->csv, "table", status);
    return close_file(&results->plot, "plot", status);
}
