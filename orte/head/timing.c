/* mpirun --timing. A daemon's times count from when the launch reached it, so the hosts' clocks
 * need not agree. */
#include <inttypes.h>

#include "orte/head/state.h"

void timing_add(timing_t *timing, uint32_t daemon, const job_times_t *times)
{
    for (size_t i = 0; i < JOB_TIMES; i++)
        if (times->at[i] > timing->phases[i].at)
            timing->phases[i] = (milestone_t){times->at[i], daemon};
    timing->totals.collectives = MAX(timing->totals.collectives, times->collectives);
    timing->totals.messages += times->messages;
    timing->totals.bytes += times->bytes;
}

static void report_phase(session_t *session, const char *name, double *since, double until,
                         const char *slowest)
{
    until = MAX(until, *since);
    session_tell(session, "timing: %-16s %9.1f ms%s%s", name, (until - *since) * 1e3,
                 slowest ? "  slowest host: " : "", slowest ? slowest : "");
    *since = until;
}

void timing_report(session_t *session)
{
    static const char *const names[JOB_TIMES] = {"start ranks", "ranks join", "first fence", "run"};
    const head_t *head = session->head;
    const timing_t *timing = &session->timing;
    double since = session->submission.began;
    report_phase(session, "prepare", &since, timing->submitted, NULL);
    if (head->all_up.at > since)
        report_phase(session, "start daemons", &since, head->all_up.at,
                     fleet_name(&head->fleet, head->all_up.daemon));
    if (timing->launched == 0)
        return;
    report_phase(session, "survey and map", &since, timing->launched, NULL);
    for (size_t i = 0; i < JOB_TIMES; i++)
        if (timing->phases[i].at > 0)
            report_phase(session, names[i], &since, timing->launched + timing->phases[i].at,
                         fleet_name(&head->fleet, timing->phases[i].daemon));
    report_phase(session, "collect", &since, loop_now(), NULL);
    if (timing->totals.messages > 0)
        session_tell(session,
                     "timing: %" PRIu64 " collectives took %" PRIu64 " messages and %" PRIu64
                     " bytes",
                     timing->totals.collectives, timing->totals.messages, timing->totals.bytes);
}
