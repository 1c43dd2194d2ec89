/* rollcall-unwind PID...: prints each process's stack, or why it has none, and then an empty line.
 * A daemon runs it, so that libdw is loaded only then, and no fault in it can harm a job. */
#include <sched.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#include "orte/tools/unwind/symbols.h"

/* Each trace holds several files open. */
enum { LARGEST_BATCH = 64 };

static void print_stack(trace_t *trace)
{
    strv_t frames = symbols_name_frames(trace);
    for (size_t i = 0; i < frames.count; i++)
        puts(frames.items[i]);
    printf("%s%s\n", trace->reason ? trace->reason : "", trace->reason ? "\n" : "");
    fflush(stdout);
    strv_clear(&frames);
    free(trace->reason);
}

/* Ranks that outnumber the CPUs wait for each other anyway, and would starve us as they spin. */
static size_t choose_batch_size(size_t count)
{
    cpu_set_t cpus;
    bool is_crowded =
        sched_getaffinity(0, sizeof cpus, &cpus) == 0 && count > (size_t) CPU_COUNT(&cpus);
    return is_crowded ? LARGEST_BATCH : 1;
}

int main(int argc, char **argv)
{
    static trace_t traces[LARGEST_BATCH];
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    unsetenv("DEBUGINFOD_URLS"); /* a rank must not wait for a download */
    size_t batch_size = choose_batch_size((size_t) argc - 1);
    for (char **word = argv + 1; *word;) {
        size_t count = 0;
        while (*word && count < batch_size)
            traces[count++] = (trace_t){.pid = (pid_t) strtol(*word++, NULL, 10)};
        traces_take(traces, count);
        for (size_t i = 0; i < count; i++)
            print_stack(&traces[i]);
    }
    _exit(0);
}
