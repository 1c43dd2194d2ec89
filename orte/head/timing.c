#include "orte/head/timing.h"

#include <inttypes.h>

void timing_add(timing_t *timing, uint32_t daemon, const job_times_t *times)
{
    for (size_t i = 0; i < JOB_TIMES; i++)
        if (times->at[i] > timing->phases[i].at)
            timing->phases[i] = (milestone_t){times->at[i], daemon};
    timing->totals.collectives = MAX(timing->totals.collectives, times->collectives);
    timing->totals.messages += times->messages;
    timing->totals.bytes += times->bytes;
}

static void report_phase(connection_t *connection, const char *name, double *since, double until,
                         const char *slowest)
{
    until = MAX(until, *since);
    connection_tell(connection, "timing: %-16s %9.1f ms%s%s", name, (until - *since) * 1e3,
                    slowest ? "  slowest host: " : "", slowest ? slowest : "");
    *since = until;
}

void timing_report(const timing_t *timing, milestone_t all_up, double now, const fleet_t *fleet,
                   connection_t *connection)
{
    static const char *const names[JOB_TIMES] = {"start ranks", "ranks join", "first fence", "run"};
    double since = timing->began;
    report_phase(connection, "prepare", &since, timing->submitted, NULL);
    if (all_up.at > since)
        report_phase(connection, "start daemons", &since, all_up.at,
                     fleet_name(fleet, all_up.daemon));
    if (timing->launched == 0)
        return;
    report_phase(connection, "survey and map", &since, timing->launched, NULL);
    for (size_t i = 0; i < JOB_TIMES; i++)
        if (timing->phases[i].at > 0)
            report_phase(connection, names[i], &since, timing->launched + timing->phases[i].at,
                         fleet_name(fleet, timing->phases[i].daemon));
    report_phase(connection, "collect", &since, now, NULL);
    if (timing->totals.messages > 0)
        connection_tell(connection,
                        "timing: %" PRIu64 " collectives took %" PRIu64 " messages and %" PRIu64
                        " bytes",
                        timing->totals.collectives, timing->totals.messages, timing->totals.bytes);
}
