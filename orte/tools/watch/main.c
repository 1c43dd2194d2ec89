/* rollcall-watch SECONDS PID...: looks for any sign that one of these ranks makes progress, and
 * exits in silence at the first. If there is none in that time, it prints a finding_t for each
 * rank.
 *
 * The cheapest evidence comes first. A thread that never runs is not stopped until the end, and one
 * that does is stopped once, to see whether it is in MPI. There it spins whether it is stuck or
 * not, so only a return counts. Anywhere else, using the CPU is progress. */
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "orte/tools/unwind/system_call.h"
#include "orte/tools/watch/returns.h"
#include "orte/tools/watch/traffic.h"
#include "orte/tools/watch/verdict.h"

/* The pause between readings doubles from the first value, up to a share of the whole time. */
#define FIRST_PAUSE_SECONDS 0.1
#define LONGEST_PAUSE_SHARE 0.05
/* How long a new breakpoint gets before the next thread is stopped. */
#define RETURN_SECONDS 0.002
/* Polling takes less than this share of a CPU, and heartbeats move fewer bytes. */
#define BUSY_SHARE 0.03
#define BUSY_LEAST_SECONDS 0.005
enum { HEARTBEAT_BYTES = 4096, HEARTBEAT_BYTES_PER_SECOND = 1024 };
/* A sleep that is at most so much longer than the watch is waited for. */
#define LONGEST_SLEEP_SECONDS 60.0

typedef struct {
    rank_t *ranks;
    size_t count;
    pid_t *processes;
    size_t process_count;
    traffic_t traffic; /* at the start */
    double seconds, pause;
    double elapsed; /* the sum of the pauses, so the time for which a job is suspended does not
                       count */
} watch_state_t;

static void pause_for(double seconds)
{
    struct timespec left = {.tv_sec = (time_t) seconds};
    left.tv_nsec = (long) ((seconds - (double) left.tv_sec) * 1e9);
    while (nanosleep(&left, &left) != 0)
        continue;
}

static bool has_traffic(const watch_state_t *watch)
{
    traffic_t now = traffic_measure(watch->processes, watch->process_count);
    return now.written != watch->traffic.written ||
           (double) (now.moved - watch->traffic.moved) >
               HEARTBEAT_BYTES + HEARTBEAT_BYTES_PER_SECOND * watch->elapsed;
}

static void locate(thread_t *thread)
{
    if (thread->state == 'T')
        return;
    thread->site = site_find(&thread->trace);
    thread->is_watched = thread->site.return_address &&
                         returns_watch(thread->trace.pid, thread->site.return_address);
    if (thread->is_watched)
        pause_for(RETURN_SECONDS);
}

static bool shows_progress(const watch_state_t *watch, thread_t *thread)
{
    if (!thread->has_run || thread->is_ignored)
        return false;
    if (thread->site.kind == SITE_UNKNOWN) {
        locate(thread);
        if (returns_seen())
            return true;
    }
    bool is_busy = thread->cpu_seconds >= MAX(BUSY_SHARE * watch->pause, BUSY_LEAST_SECONDS);
    return is_busy && thread->site.kind == SITE_PROGRAM;
}

static bool sees_progress(watch_state_t *watch)
{
    if (returns_seen() || has_traffic(watch))
        return true;
    for (size_t i = 0; i < watch->count; i++)
        if (!rank_update(&watch->ranks[i]))
            return true;
    for (const rank_t *rank = watch->ranks; rank < watch->ranks + watch->count; rank++)
        for (size_t i = 0; i < rank->count; i++)
            if (shows_progress(watch, &rank->threads[i]))
                return true;
    return false;
}

static bool sees_progress_by(watch_state_t *watch, double end)
{
    while (watch->elapsed < end) {
        double longest = MAX(LONGEST_PAUSE_SHARE * watch->seconds, FIRST_PAUSE_SECONDS);
        watch->pause = MIN(MAX(2 * watch->pause, FIRST_PAUSE_SECONDS), longest);
        pause_for(watch->pause);
        watch->elapsed += watch->pause;
        if (sees_progress(watch))
            return true;
    }
    return false;
}

/* When the last short sleep or timed wait of a process's main thread will have ended, or 0. */
static double find_end_of_sleeps(const watch_state_t *watch)
{
    double end = 0;
    for (size_t i = 0; i < watch->process_count; i++) {
        double left = system_call_of(watch->processes[i]).longest_left;
        if (left > 0 && left <= watch->seconds + LONGEST_SLEEP_SECONDS)
            end = MAX(end, left + 1);
    }
    return end;
}

static bool print_findings(watch_state_t *watch)
{
    finding_t *findings = NEW_ARRAY(finding_t, watch->count);
    bool has_progress = returns_seen();
    for (size_t i = 0; i < watch->count && !has_progress; i++)
        has_progress = (findings[i] = verdict_on(&watch->ranks[i])) == FINDING_PROGRESS;
    for (size_t i = 0; i < watch->count && !has_progress; i++)
        printf("%d\n", findings[i]);
    free(findings);
    return fflush(stdout) == 0;
}

int main(int argc, char **argv)
{
    static watch_state_t watch;
    tracer_init();
    returns_init();
    watch.seconds = argc > 1 ? strtod(argv[1], NULL) : 0;
    for (int i = 2; i < argc; i++) {
        rank_t *rank = APPEND(watch.ranks, watch.count);
        *rank = rank_read((pid_t) strtol(argv[i], NULL, 10));
        for (size_t j = 0; j < rank->processes.count; j++)
            *APPEND(watch.processes, watch.process_count) = (pid_t) rank->processes.items[j];
    }
    watch.traffic = traffic_measure(watch.processes, watch.process_count);
    double end = MAX(watch.seconds, find_end_of_sleeps(&watch));
    bool has_progress = sees_progress_by(&watch, end);
    returns_stop();
    _exit(!has_progress && !print_findings(&watch));
}
