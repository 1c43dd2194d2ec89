/* rollcall-unwind [--gently | --if-untraced | --threads | --sample=SECONDS] PID...: prints each
 * process's stack, or why it has none, and then an empty line. A daemon runs it, so that libdw is
 * loaded only then, and no fault in it can harm a job. */
#include <sched.h>
#include <unistd.h>

#include "opal/util/text.h"
#include "orte/tools/unwind/sampling.h"
#include "orte/tools/unwind/stack.h"
#include "orte/tools/unwind/symbols.h"

/* Each trace holds several files open. */
enum { LARGEST_BATCH = 64 };

/* Ranks that outnumber the CPUs wait for each other anyway, and would starve us as they spin. */
static size_t choose_batch_size(size_t count)
{
    cpu_set_t cpus;
    bool is_crowded =
        sched_getaffinity(0, sizeof cpus, &cpus) == 0 && count > (size_t) CPU_COUNT(&cpus);
    return is_crowded ? LARGEST_BATCH : 1;
}

static void print_batch(trace_t *traces, size_t count, bool with_threads)
{
    traces_take(traces, count);
    for (size_t i = 0; i < count; i++) {
        char *stack = stack_describe(&traces[i], with_threads);
        printf("%s\n\n", stack);
        fflush(stdout);
        free(stack);
        symbols_release(&traces[i]);
    }
}

int main(int argc, char **argv)
{
    const char *option = argc > 1 && *argv[1] == '-' ? argv[1] : "",
               *sample = after_prefix(option, "--sample=");
    manner_t manner = same_text(option, "--if-untraced")        ? TRACE_IF_UNTRACED
                      : sample || same_text(option, "--gently") ? TRACE_GENTLY
                                                                : TRACE_ALWAYS;
    trace_t *traces = NULL;
    size_t count = 0;
    for (char **word = argv + 1 + (*option != '\0'); *word; word++)
        *APPEND(traces, count) =
            (trace_t){.manner = manner, .pid = (pid_t) strtol(*word, NULL, 10)};
    tracer_init();
    size_t batch_size = choose_batch_size(count);
    if (sample)
        sampling_print(traces, count, batch_size, strtod(sample, NULL));
    for (size_t first = 0; !sample && first < count; first += batch_size)
        print_batch(traces + first, MIN(batch_size, count - first), same_text(option, "--threads"));
    fflush(stdout);
    _exit(0);
}
