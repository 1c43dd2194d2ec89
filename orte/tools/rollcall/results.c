#include "orte/tools/rollcall/results.h"

#include <inttypes.h>

#include "opal/util/json.h"

static double ratio_of(const result_t *result)
{
    double bound = scenario_bound(&result->scenario);
    return bound > 0 ? result->outcome.seconds / bound : 1;
}

void result_print_json(const result_t *result)
{
    const scenario_t *scenario = &result->scenario;
    const outcome_t *outcome = &result->outcome;
    json_print(json_pack("{so si ss si sb so sI sI si s{si sI sI} sf sf sf}", "component",
                         json_from_text(result->component), "daemons", scenario->size, "operation",
                         grpcomm_operation_name(scenario->operation), "bytes_per_daemon",
                         scenario->bytes, "verified", outcome->verified, "failure",
                         json_from_text(outcome->verified ? NULL : outcome->failure), "messages",
                         (json_int_t) outcome->messages, "bytes", (json_int_t) outcome->bytes,
                         "steps", outcome->steps, "busiest", "daemon", outcome->busiest_daemon,
                         "messages", (json_int_t) outcome->busiest_messages, "bytes",
                         (json_int_t) outcome->busiest_bytes, "seconds", outcome->seconds,
                         "bound_seconds", scenario_bound(scenario), "ratio", ratio_of(result)));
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

void result_print_heading(void)
{
    printf("%-12s %11s %11s %6s %14s %11s %16s %16s %6s %8s %11s  %s\n", "component", "messages",
           "bytes", "steps", "busiest: msgs", "bytes", "modelled time", "bound", "ratio", "daemons",
           "from each", "verified");
}

void result_print_row(const result_t *result)
{
    const outcome_t *outcome = &result->outcome;
    printf("%-12s %11" PRIu64, result->component, outcome->messages);
    print_size(outcome->bytes);
    printf(" %6u %14" PRIu64, outcome->steps, outcome->busiest_messages);
    print_size(outcome->busiest_bytes);
    printf(" %13.3f ms %13.3f ms %6.2f %8u", outcome->seconds * 1e3,
           scenario_bound(&result->scenario) * 1e3, ratio_of(result), result->scenario.size);
    print_size(result->scenario.bytes);
    printf("  %s\n", outcome->verified ? "yes" : "NO");
}

static void write_quoted(FILE *out, const char *text)
{
    fputc('"', out);
    for (; *text; text++)
        fprintf(out, *text == '"' ? "\"%c" : "%c", *text);
    fputc('"', out);
}

void results_write_csv(FILE *out, const result_t *results, size_t count)
{
    fputs("component,operation,daemons,bytes_per_daemon,messages,bytes,steps,seconds,bound_seconds,"
          "ratio,verified\n",
          out);
    for (const result_t *result = results; result < results + count; result++) {
        const scenario_t *scenario = &result->scenario;
        const outcome_t *outcome = &result->outcome;
        write_quoted(out, result->component);
        fprintf(out, ",%s,%u,%u,%" PRIu64 ",%" PRIu64 ",%u,%.9g,%.9g,%.4g,%s\n",
                grpcomm_operation_name(scenario->operation), scenario->size, scenario->bytes,
                outcome->messages, outcome->bytes, outcome->steps, outcome->seconds,
                scenario_bound(scenario), ratio_of(result), outcome->verified ? "true" : "false");
    }
}
