#include "orte/head/report/timing.h"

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

static void add_phase(phases_t *phases, const char *name, double until, const char *slowest)
{
    until = MAX(until, phases->end);
    phases->items[phases->count++] =
        (phase_t){.name = name, .seconds = until - phases->end, .slowest_host = slowest};
    phases->end = until;
}

phases_t timing_phases(const timing_t *timing, milestone_t all_up, double now, const fleet_t *fleet)
{
    static const char *const names[JOB_TIMES] = {"start ranks", "ranks join", "first fence", "run"};
    phases_t phases = {.end = timing->began};
    add_phase(&phases, "prepare", timing->submitted, NULL);
    if (all_up.at > phases.end)
        add_phase(&phases, "start daemons", all_up.at, fleet_name(fleet, all_up.daemon));
    if (timing->launched == 0)
        return phases;
    add_phase(&phases, "survey and map", timing->launched, NULL);
    for (size_t i = 0; i < JOB_TIMES; i++)
        if (timing->phases[i].at > 0)
            add_phase(&phases, names[i], timing->launched + timing->phases[i].at,
                      fleet_name(fleet, timing->phases[i].daemon));
    add_phase(&phases, "collect", now, NULL);
    return phases;
}

void timing_report(const timing_t *timing, const phases_t *phases, connection_t *connection)
{
    for (const phase_t *phase = phases->items; phase < phases->items + phases->count; phase++)
        connection_tell(connection, "timing: %-16s %9.1f ms%s%s", phase->name, phase->seconds * 1e3,
                        phase->slowest_host ? "  slowest host: " : "",
                        phase->slowest_host ? phase->slowest_host : "");
    if (timing->totals.messages > 0)
        connection_tell(connection,
                        "timing: %" PRIu64 " collectives took %" PRIu64 " messages and %" PRIu64
                        " bytes",
                        timing->totals.collectives, timing->totals.messages, timing->totals.bytes);
}
