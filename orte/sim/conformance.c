#include "orte/sim/conformance.h"

#include <inttypes.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "opal/util/text.h"
#include "orte/sim/heap.h"
#include "orte/sim/random.h"

enum {
    EVERY_TRIAL_UP_TO = 130,
    EVERY_SIZE_UP_TO = 520,
    REAL_BYTES_UP_TO = 40,
    PAGES_UP_TO = 70,
    /* An algorithm with size^2 messages would take days, so each stage thins out after so many. */
    MESSAGES_FOR_A_STAGE = 4000000,
    MESSAGES_FOR_A_RUN = 2500000,
    MOST_VALUES = 40,
    MIXTURES = 12,
    PATIENCE_SECONDS = 5,
};

static const uint32_t large_sizes[] = {640,  768,  1000, 1023,  1024,  1025,  1536,  2048,
                                       3071, 4096, 4099, 10000, 16384, 32769, 65536, 70001};
static const uint32_t sizes_for_values[] = {1,  2,  3,  4,  5,  6,  7,  8,  9,
                                            12, 13, 16, 17, 31, 33, 64, 101};

#define MILLISECOND 1e-3

/* Each trial's departures from the default scenario. */
static const struct {
    const char *name;
    scenario_t changes;
} trials[] = {
    {"plain", {.bytes = 24}},
    {"xcast",
     {.operation = GRPCOMM_XCAST, .bytes = 100, .rounds = 3, .bystanders = 2, .skew = MILLISECOND}},
    {"large", {.bytes = 5000, .skew = MILLISECOND, .jitter = MILLISECOND}},
    {"uneven", {.bytes = 200000, .uneven = true, .jitter = MILLISECOND}},
    {"barrier", {.operation = GRPCOMM_BARRIER, .skew = MILLISECOND}},
    {"empty", {.bytes = 0, .jitter = MILLISECOND}},
    {"large-xcast",
     {.operation = GRPCOMM_XCAST, .bytes = 100000, .jitter = MILLISECOND, .scattered_switches = 3}},
    {"switches", {.bytes = 600, .bystanders = 3, .scattered_switches = 4, .jitter = MILLISECOND}},
    {"subsets",
     {.bytes = 16, .groups = 2, .bystanders = 7, .skew = MILLISECOND, .jitter = MILLISECOND}},
    {"back-to-back", {.bytes = 16, .rounds = 3, .lag = 5 * MILLISECOND, .jitter = MILLISECOND}},
    {"duplicates", {.bytes = 16, .rounds = 2, .duplicates = true, .jitter = MILLISECOND}},
    {"lost-member", {.bytes = 16, .rounds = 2, .loses_member = true, .skew = MILLISECOND / 10}},
};
enum { PLAIN_TRIAL, XCAST_TRIAL, TRIALS_FOR_VALUES = 4 };

typedef struct {
    const component_t *component;
    const grpcomm_choice_t *given;
    grpcomm_choice_t choice; /* with the guard, and the values that are being tried */
    const suite_t *suite;
    suite_report_t *report;
    uint64_t stage_began; /* in messages */
} checker_t;

const char *conformance_trial_name(size_t index)
{
    return index < COUNT_OF(trials) ? trials[index].name : NULL;
}

/* Counts processor time, so a busy machine is never taken for an endless loop. */
static void renew_patience(void *unused, uint64_t messages)
{
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value.tv_sec = PATIENCE_SECONDS}, NULL);
}

static scenario_t make_scenario(size_t trial, uint32_t size, const suite_t *suite)
{
    scenario_t scenario = trials[trial].changes;
    scenario.size = size;
    scenario.groups = MAX(scenario.groups, 1);
    scenario.rounds = MAX(scenario.rounds, 1);
    scenario.network = scenario_default(size).network;
    scenario.seed = (suite->seed * 1000003 + size) * 31 + trial;
    scenario.real_bytes = size <= REAL_BYTES_UP_TO;
    scenario.bytes = trial == PLAIN_TRIAL && size > 5000 ? 1 : scenario.bytes;
    scenario.most_messages = MESSAGES_FOR_A_RUN;
    scenario.progress = suite->in_process ? NULL : renew_patience;
    return scenario;
}

/* The outcome is zero if the run was left out. */
static outcome_t run_trial(checker_t *checker, size_t trial, uint32_t size)
{
    suite_report_t *report = checker->report;
    const suite_t *suite = checker->suite;
    if (!report->passed || (suite->trial && !same_text(suite->trial, trials[trial].name)))
        return (outcome_t){0};
    report->size = size;
    report->trial = trials[trial].name;
    suite->progress(NULL, size);
    scenario_t scenario = make_scenario(trial, size, suite);
    if (scenario.progress)
        scenario.progress(NULL, 0);
    heap_begin_run(size <= PAGES_UP_TO);
    outcome_t outcome = simulate(&checker->choice, &scenario);
    const char *misuse = heap_end_run(!outcome.verified);
    report->passed = outcome.verified && !misuse;
    snprintf(report->failure, sizeof report->failure, "%s%.900s", misuse ? "the component " : "",
             misuse ? misuse : outcome.failure);
    report->runs++;
    report->messages += outcome.messages;
    report->largest_size =
        outcome.was_cut_short ? report->largest_size : MAX(report->largest_size, size);
    return outcome;
}

static void begin_stage(checker_t *checker, const char *name)
{
    checker->stage_began = checker->report->messages;
    if (checker->report->passed)
        checker->suite->progress(name, 0);
}

static bool stage_is_long(const checker_t *checker)
{
    return checker->report->messages - checker->stage_began > MESSAGES_FOR_A_STAGE;
}

static void try_small_sizes(checker_t *checker)
{
    begin_stage(checker, "every trial at small sizes");
    for (uint32_t size = 1; size <= EVERY_TRIAL_UP_TO; size++)
        for (size_t trial = 0; trial < COUNT_OF(trials); trial++)
            if (!stage_is_long(checker) || trial == PLAIN_TRIAL || trial % 4 == size % 4)
                run_trial(checker, trial, size);
    checker->report->every_size_to = EVERY_TRIAL_UP_TO;
}

/* Values of parameters */

static void add_integer(strv_t *values, const rollcall_param_t *param, int64_t value)
{
    char text[32];
    snprintf(text, sizeof text, "%" PRId64, value);
    if (value >= param->min && value <= param->max && !strv_contains(values, text))
        strv_add(values, text);
}

/* All of a small range; otherwise its ends, and what is small, round or near the default. */
static strv_t values_to_try(const rollcall_param_t *param, int64_t usual)
{
    if (param->type != ROLLCALL_INT)
        return strv_split(param->type == ROLLCALL_BOOL      ? "0 1"
                          : param->type == ROLLCALL_SECONDS ? "0 0.5 1.5 3600"
                                                            : "",
                          " ");
    static const int64_t notable[] = {0,  1,  2,  3,  4,   5,   6,    7,    8,
                                      16, 17, 32, 64, 100, 256, 1000, 4096, 65536};
    strv_t values = {0};
    uint64_t range = (uint64_t) param->max - (uint64_t) param->min;
    for (uint64_t i = 0; i <= (range < MOST_VALUES ? range : 1); i++)
        add_integer(&values, param, param->min + (int64_t) i);
    for (size_t i = 0; i < COUNT_OF(notable); i++)
        add_integer(&values, param, notable[i]);
    add_integer(&values, param, usual - (usual > INT64_MIN));
    add_integer(&values, param, usual + (usual < INT64_MAX));
    add_integer(&values, param, param->max);
    return values;
}

/* NULL gives it the value that it had. */
static void set_value(checker_t *checker, size_t index, const char *text)
{
    char *kept = checker->report->values[index];
    rollcall_value_t given = checker->given->allgather.values[index];
    if (!checker->report->passed)
        return;
    snprintf(kept, sizeof checker->report->values[index], "%s", text ? text : "");
    grpcomm_set_value(&checker->choice.allgather, index, text ? kept : given.text,
                      text || given.is_set);
    if (checker->choice.xcast.name == checker->choice.allgather.name)
        grpcomm_set_value(&checker->choice.xcast, index, text ? kept : given.text,
                          text || given.is_set);
}

static void try_these_values(checker_t *checker)
{
    for (size_t i = 0;
         i < COUNT_OF(sizes_for_values) && (sizes_for_values[i] < 20 || !stage_is_long(checker));
         i++)
        for (size_t trial = 0; trial < TRIALS_FOR_VALUES; trial++)
            run_trial(checker, trial, sizes_for_values[i]);
}

/* A parameter that the user has set stays as it is. */
static void try_values(checker_t *checker)
{
    strv_t values[ROLLCALL_MAX_PARAMS] = {0};
    size_t count = 0;
    for (; count < ROLLCALL_MAX_PARAMS && checker->component->descriptor.params[count].name[0];
         count++) {
        rollcall_value_t given = checker->given->allgather.values[count];
        if (count == 0)
            begin_stage(checker, "other values of its parameters");
        values[count] = given.is_set ? (strv_t){0}
                                     : values_to_try(&checker->component->descriptor.params[count],
                                                     given.integer);
        for (size_t i = 0; i < values[count].count; i++) {
            set_value(checker, count, values[count].items[i]);
            try_these_values(checker);
        }
        set_value(checker, count, NULL);
    }
    uint64_t random = checker->suite->seed;
    for (int mixture = 0; count > 1 && mixture < MIXTURES; mixture++) {
        for (size_t i = 0; i < count; i++)
            set_value(checker, i,
                      values[i].count && random_below(&random, 4)
                          ? values[i].items[random_below(&random, (uint32_t) values[i].count)]
                          : NULL);
        try_these_values(checker);
    }
    for (size_t i = 0; i < count; i++) {
        set_value(checker, i, NULL);
        strv_clear(&values[i]);
    }
}

static void try_middling_sizes(checker_t *checker)
{
    begin_stage(checker, "middling sizes");
    for (uint32_t size = EVERY_TRIAL_UP_TO + 1; size <= EVERY_SIZE_UP_TO; size++) {
        bool is_round = (size + 1) % 64 <= 2 || size % 100 == 0;
        if (!stage_is_long(checker))
            checker->report->every_size_to = size;
        if (!stage_is_long(checker) || is_round)
            run_trial(checker, PLAIN_TRIAL, size);
        if (checker->report->messages - checker->stage_began < MESSAGES_FOR_A_STAGE / 2)
            run_trial(checker, 1 + size % (COUNT_OF(trials) - 1), size);
    }
}

/* One that cannot be taken to its end is still begun at the largest size. */
static void try_large_sizes(checker_t *checker)
{
    begin_stage(checker, "large sizes");
    size_t last = COUNT_OF(large_sizes) - 1;
    for (size_t i = 0; i < last; i++) {
        uint64_t messages = run_trial(checker, PLAIN_TRIAL, large_sizes[i]).messages;
        if (messages > (uint64_t) large_sizes[i] * large_sizes[i] / 4 && large_sizes[i] >= 1024)
            break;
    }
    run_trial(checker, PLAIN_TRIAL, large_sizes[last]);
    run_trial(checker, XCAST_TRIAL, large_sizes[last]);
}

static void run_all(checker_t *checker)
{
    guard_engage(checker->component, &checker->choice, &checker->report->crash);
    for (size_t trial = 0; checker->suite->size > 0 && trial < COUNT_OF(trials); trial++)
        run_trial(checker, trial, checker->suite->size);
    if (checker->suite->size == 0) {
        try_small_sizes(checker);
        try_values(checker);
        try_middling_sizes(checker);
        try_large_sizes(checker);
    }
    guard_disengage();
}

/* Takes the text. */
static void fail_with_text(suite_report_t *report, const char *subject, char *text)
{
    report->passed = false;
    snprintf(report->failure, sizeof report->failure, "%s%s", subject, text);
    free(text);
}

static void run_in_child(checker_t *checker)
{
    enum { COMPLETED = 42 }; /* tells our own exit from a component's */
    suite_report_t *report = checker->report;
    fflush(NULL);
    pid_t child = checker->suite->in_process ? -1 : fork();
    if (child <= 0)
        run_all(checker);
    if (child == 0)
        _exit(COMPLETED);
    int status;
    if (child > 0 && waitpid(child, &status, 0) == child && status != W_EXITCODE(COMPLETED, 0))
        fail_with_text(report, "the component ",
                       report->crash.signal
                           ? crash_describe(&report->crash, checker->component)
                           : xasprintf("crashed: its process %s", describe_wait_status(status)));
}

suite_report_t conformance_run(const component_t *component, const grpcomm_choice_t *choice,
                               const suite_t *suite)
{
    suite_report_t *shared =
        mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED)
        out_of_memory();
    *shared = (suite_report_t){.passed = true};
    char *flaw = guard_inspect(component);
    if (flaw)
        fail_with_text(shared, "", flaw);
    else
        run_in_child(&(checker_t){.component = component,
                                  .given = choice,
                                  .choice = *choice,
                                  .suite = suite,
                                  .report = shared});
    suite_report_t report = *shared;
    munmap(shared, sizeof *shared);
    return report;
}
