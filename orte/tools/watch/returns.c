/* A perf event is the better breakpoint: it only counts, needs no tracer, and goes with its
 * descriptor. Debian and Ubuntu allow those to root alone, so there ptrace sets a debug register.
 */
#include "orte/tools/watch/returns.h"

#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "opal/util/mem.h"
#include "orte/tools/watch/debug_registers.h"

static struct {
    int *events;
    size_t count;
    bool has_seen;
} watched;

void returns_init(void)
{
    debug_registers_init();
}

bool returns_watch(pid_t thread, uintptr_t address)
{
    struct perf_event_attr breakpoint = {.type = PERF_TYPE_BREAKPOINT,
                                         .size = sizeof breakpoint,
                                         .bp_type = HW_BREAKPOINT_X,
                                         .bp_addr = address,
                                         .bp_len = sizeof(long),
                                         .exclude_kernel = true,
                                         .exclude_hv = true};
    int event =
        (int) syscall(SYS_perf_event_open, &breakpoint, thread, -1, -1, PERF_FLAG_FD_CLOEXEC);
    if (event < 0)
        return debug_registers_set(thread, address);
    *APPEND(watched.events, watched.count) = event;
    return true;
}

bool returns_seen(void)
{
    for (size_t i = 0; i < watched.count && !watched.has_seen; i++) {
        uint64_t hits;
        watched.has_seen = read(watched.events[i], &hits, sizeof hits) != sizeof hits || hits > 0;
    }
    return watched.has_seen || debug_registers_were_hit();
}

void returns_stop(void)
{
    returns_seen();
    while (watched.count > 0)
        close(watched.events[--watched.count]);
    debug_registers_clear();
}
