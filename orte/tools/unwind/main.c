/* rollcall-unwind PID...: prints each process's stack, or why it has none, and then an empty line.
 * A daemon runs it, so that libdw is loaded only then, and no fault in it can harm a job. */
#include <stdio.h>
#include <unistd.h>

#include "orte/tools/unwind/symbols.h"

static void print_stack(pid_t pid)
{
    trace_t trace;
    problem_t problem;
    if (!trace_take(pid, &trace, &problem)) {
        printf("%s\n\n", problem.text);
        dwfl_end(trace.modules);
        return;
    }
    strv_t frames = symbols_name_frames(&trace);
    for (size_t i = 0; i < frames.count; i++)
        puts(frames.items[i]);
    puts("");
    strv_clear(&frames);
}

int main(int argc, char **argv)
{
    unsetenv("DEBUGINFOD_URLS"); /* a rank must not wait for a download */
    for (int i = 1; i < argc; i++) {
        print_stack((pid_t) strtol(argv[i], NULL, 10));
        fflush(stdout);
    }
    _exit(0);
}
