#include "orte/tools/watch/verdict.h"

#include <limits.h>
#include <unistd.h>

#include "opal/util/text.h"
#include "orte/libraries/waits.h"
#include "orte/tools/unwind/symbols.h"
#include "orte/tools/unwind/system_call.h"

/* A later command of a pipeline has another stdin. */
static bool has_stdin_of(pid_t thread, pid_t rank)
{
    char theirs[PATH_MAX] = "", ranks[PATH_MAX] = "";
    return readlink(phrase_of("/proc/%d/fd/0", thread).text, theirs, sizeof theirs - 1) > 0 &&
           readlink(phrase_of("/proc/%d/fd/0", rank).text, ranks, sizeof ranks - 1) > 0 &&
           same_text(theirs, ranks);
}

/* What can be told without stopping the thread. FINDING_WAITS stands for nothing. */
static finding_t find_obstacle(const rank_t *rank, const thread_t *thread)
{
    if (thread->state == 'T')
        return FINDING_STOPPED;
    if (thread->state == 'D')
        return FINDING_DISK_WAIT;
    system_call_t call = system_call_of(thread->trace.pid);
    return thread->state == 't'       ? FINDING_UNREADABLE
           : call.kind == CALL_WRITES ? FINDING_WRITES
           : call.kind == CALL_READS_STDIN && has_stdin_of(thread->trace.pid, rank->pid)
               ? FINDING_READS_STDIN
               : FINDING_WAITS;
}

/* A call may have returned before its breakpoint was set, so the frames are compared too. */
static bool has_moved(thread_t *thread)
{
    site_t now = site_find(&thread->trace);
    return now.kind != thread->site.kind || now.callers != thread->site.callers;
}

static bool waits_for_ranks(const trace_t *trace)
{
    strv_t frames = symbols_name_frames(trace);
    char *stack = strv_join(&frames, "\n");
    bool waits = stack_waits_for_ranks(stack);
    free(stack);
    strv_clear(&frames);
    return waits;
}

/* For a main thread that has never run. It may be waiting for a GPU, or for a thread or a child
 * that works in small steps. */
static finding_t judge_idle(rank_t *rank, bool has_poller)
{
    trace_t *trace = &rank->threads[0].trace;
    bool sleeps = system_call_of(trace->pid).kind == CALL_SLEEPS;
    site_t site = site_find(trace);
    return site.kind == SITE_UNKNOWN                         ? FINDING_UNREADABLE
           : site.kind == SITE_GPU                           ? FINDING_ON_GPU
           : site.kind == SITE_MPI || waits_for_ranks(trace) ? FINDING_WAITS
           : has_poller && !sleeps                           ? FINDING_POLLS
                                                             : FINDING_BLOCKED;
}

finding_t verdict_on(rank_t *rank)
{
    if (rank->is_unreadable)
        return FINDING_UNREADABLE;
    finding_t doubt = FINDING_WAITS;
    bool has_poller = false;
    for (thread_t *thread = rank->threads; thread < rank->threads + rank->count; thread++) {
        finding_t obstacle = find_obstacle(rank, thread);
        if (obstacle != FINDING_WAITS)
            return obstacle;
        if (!thread->has_run || thread->is_ignored)
            continue;
        if (thread->site.kind == SITE_UNKNOWN)
            return FINDING_UNREADABLE;
        if (has_moved(thread) && (thread == rank->threads || thread->site.kind != SITE_PROGRAM))
            return FINDING_PROGRESS;
        has_poller |= thread->site.kind != SITE_MPI && !thread->only_serves;
        doubt = thread->site.kind == SITE_MPI && !thread->is_watched ? FINDING_UNWATCHED : doubt;
    }
    const thread_t *main_thread = rank->threads;
    return doubt != FINDING_WAITS               ? doubt
           : !main_thread->has_run              ? judge_idle(rank, has_poller)
           : main_thread->site.kind == SITE_MPI ? FINDING_WAITS
           : main_thread->site.kind == SITE_GPU ? FINDING_ON_GPU
                                                : FINDING_POLLS;
}
