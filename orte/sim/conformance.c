#include "orte/sim/conformance.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "opal/util/text.h"

enum {
    EVERY_SIZE_UP_TO = 130,
    REAL_BYTES_UP_TO = 40,
    /* An algorithm with size^2 messages would take hours at the largest sizes, so it stops early.
     */
    MESSAGES_TO_GO_ON = 75000,
    PATIENCE_SECONDS = 5,
};

static const uint32_t awkward_sizes[] = {255, 257, 383, 509, 1023, 1025, 3071, 4099};

#define MILLISECOND 1e-3

/* Each trial's departures from the default scenario. */
static const struct {
    const char *name;
    scenario_t changes;
} trials[] = {
    {"plain", {.bytes = 24}},
    {"barrier", {.operation = GRPCOMM_BARRIER, .skew = MILLISECOND}},
    {"empty", {.bytes = 0, .jitter = MILLISECOND}},
    {"uneven", {.bytes = 20000, .uneven = true, .jitter = MILLISECOND}},
    {"xcast",
     {.operation = GRPCOMM_XCAST, .bytes = 100, .rounds = 3, .bystanders = 2, .skew = MILLISECOND}},
    {"subsets",
     {.bytes = 16, .groups = 2, .bystanders = 7, .skew = MILLISECOND, .jitter = MILLISECOND}},
    {"back-to-back", {.bytes = 16, .rounds = 3, .lag = 5 * MILLISECOND, .jitter = MILLISECOND}},
    {"duplicates", {.bytes = 16, .rounds = 2, .duplicates = true, .jitter = MILLISECOND}},
    {"lost-member", {.bytes = 16, .rounds = 2, .loses_member = true, .skew = MILLISECOND / 10}},
};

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
    scenario_t scenario = trials[trial].changes, usual = scenario_default(size);
    scenario.size = size;
    scenario.groups = MAX(scenario.groups, 1);
    scenario.rounds = MAX(scenario.rounds, 1);
    scenario.latency = usual.latency;
    scenario.overhead = usual.overhead;
    scenario.bandwidth = usual.bandwidth;
    scenario.seed = (suite->seed * 1000003 + size) * 31 + trial;
    scenario.real_bytes = size <= REAL_BYTES_UP_TO;
    scenario.progress = suite->in_process ? NULL : renew_patience;
    return scenario;
}

/* Returns the most messages that one collective took. */
static uint64_t run_size(const grpcomm_choice_t *choice, const suite_t *suite, uint32_t size,
                         suite_report_t *report)
{
    uint64_t most = 0;
    for (size_t i = 0; report->passed && i < COUNT_OF(trials); i++) {
        if (suite->trial && !same_text(suite->trial, trials[i].name))
            continue;
        /* Past the small sizes, an algorithm with size^2 messages gets the plain trial, and the
         * others in rotation. */
        if (!suite->size && size > REAL_BYTES_UP_TO && most > (uint64_t) size * size / 2 &&
            i % 4 != size % 4)
            continue;
        report->size = size;
        report->trial = trials[i].name;
        scenario_t scenario = make_scenario(i, size, suite);
        if (scenario.progress)
            scenario.progress(NULL, 0);
        outcome_t outcome = simulate(choice, &scenario);
        report->passed = outcome.verified;
        memcpy(report->failure, outcome.failure, sizeof report->failure);
        report->runs++;
        report->messages += outcome.messages;
        most = MAX(most, outcome.messages / scenario.rounds / scenario.groups);
    }
    return most;
}

static void run_all(const grpcomm_choice_t *choice, const suite_t *suite, suite_report_t *report)
{
    if (suite->size > 0) {
        run_size(choice, suite, suite->size, report);
        return;
    }
    for (uint32_t size = 1; size <= EVERY_SIZE_UP_TO; size++)
        run_size(choice, suite, size, report);
    for (size_t i = 0; i < COUNT_OF(awkward_sizes); i++)
        if (run_size(choice, suite, awkward_sizes[i], report) > MESSAGES_TO_GO_ON)
            break;
}

static void explain_death(int status, suite_report_t *report)
{
    report->passed = false;
    if (WIFSIGNALED(status) && WTERMSIG(status) == SIGVTALRM)
        snprintf(report->failure, sizeof report->failure,
                 "the component ran for %d s without returning: an endless loop?",
                 PATIENCE_SECONDS);
    else
        snprintf(report->failure, sizeof report->failure, "the component crashed: its process %s",
                 describe_wait_status(status));
}

suite_report_t conformance_run(const grpcomm_choice_t *choice, const suite_t *suite)
{
    enum { COMPLETED = 42 }; /* tells our own exit from a component's */
    suite_report_t *shared =
        mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED)
        out_of_memory();
    *shared = (suite_report_t){.passed = true};
    fflush(NULL);
    pid_t child = suite->in_process ? -1 : fork();
    if (child <= 0)
        run_all(choice, suite, shared);
    if (child == 0)
        _exit(COMPLETED);
    int status;
    if (child > 0 && waitpid(child, &status, 0) == child && status != W_EXITCODE(COMPLETED, 0))
        explain_death(status, shared);
    suite_report_t report = *shared;
    munmap(shared, sizeof *shared);
    return report;
}
