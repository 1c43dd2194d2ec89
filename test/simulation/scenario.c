#include "test/simulation/scenario.h"

#include "opal/util/text.h"
#include "test/simulation/world.h"

#include <inttypes.h>

enum { MOST_JOBS = 4, MOST_FAULTS = 4, HANG_SECONDS = 600 };

typedef enum {
    KILL_DAEMON,
    FREEZE_DAEMON,
    STOP_DAEMON,
    LONG_OUTAGE,
    HOST_FAULTS, /* those above lose the host, and those up to INTERRUPT must do no harm */
    RESET_LINK = HOST_FAULTS,
    STALL_LINK,
    SHORT_OUTAGE,
    BREAK_TRANSPORT,
    INTERRUPT,
    KILL_MPIRUN,
    ASK_STATUS,
    CANCEL,
    FAULT_KINDS
} fault_kind_t;

static const char *const fault_names[] = {"kill daemon",
                                          "freeze daemon",
                                          "SIGTERM to daemon",
                                          "cut off for a minute: daemon",
                                          "reset the link above daemon",
                                          "stall the link above daemon",
                                          "cut off for 24 s: daemon",
                                          "break the transport of daemon",
                                          "SIGINT to mpirun",
                                          "kill mpirun",
                                          "ps, beside mpirun",
                                          "cancel the allocation of mpirun"};

typedef struct {
    char *hosts, *script;
    submission_t options;
    uint32_t first, count; /* its hosts, from 0 */
    uint32_t size;
    bool spawns;
    mpirun_t *mpirun;
    uint64_t allowed; /* statuses that faults from outside have earned it, as in rank_faults */
    bool must_fail, was_killed;
    unsigned faults;
    uint32_t lost_daemon;
} planned_job_t;

typedef struct {
    uint64_t random;
    world_options_t options;
    planned_job_t jobs[MOST_JOBS];
    uint32_t job_count;
    world_t *world;
    FILE *story;
    double link_fault_at; /* of the last one, or 0 */
} scenario_t;

static uint64_t jobs_run;

uint64_t scenario_jobs_run(void)
{
    return jobs_run;
}

static uint32_t below(scenario_t *scenario, uint32_t limit)
{
    return random_below(&scenario->random, limit);
}

static bool one_in(scenario_t *scenario, uint32_t count)
{
    return below(scenario, count) == 0;
}

static uint64_t bit(int status)
{
    return UINT64_C(1) << status % 64;
}

static void plan_world(scenario_t *scenario)
{
    static const char *const algorithms[] = {"direct", "direct", "rcd", "brks"};
    static const double delays[] = {0.001, 0.01, 0.05};
    world_options_t *options = &scenario->options;
    options->hosts = one_in(scenario, 200) ? 100 + below(scenario, 400)
                                           : 1 + below(scenario, one_in(scenario, 10) ? 40 : 8);
    options->radix = below(scenario, 5);
    options->radix +=
        options->radix == 1 && options->hosts > 8; /* a long chain is too slow to answer */
    options->switches = below(scenario, 4);
    options->head_has_ranks = one_in(scenario, 2);
    options->standing = one_in(scenario, 3);
    options->under_scheduler = one_in(scenario, 4);
    options->has_firewall = !options->under_scheduler && one_in(scenario, 4);
    options->names_port = one_in(scenario, 4);
    options->only_relays = one_in(scenario, 3);
    options->irregular_names = options->hosts >= 100 && options->hosts < 200;
    options->algorithm = algorithms[below(scenario, COUNT_OF(algorithms))];
    options->slowest = delays[below(scenario, COUNT_OF(delays))];
    options->seed = random_next(&scenario->random);
}

static char *plan_script(scenario_t *scenario, planned_job_t *job, uint32_t size)
{
    static const char *const steps[] = {"fence",   "fence=20000", "fence=2000",
                                        "fetch",   "print",       "0:trap",
                                        "0:stray", "read",        "0:publish lookup"};
    /* What a rank may wait for in vain once another has died, as it would in a real job */
    enum { NEEDS_OTHERS = 1 << 3 | 1 << 8 };
    bool outlives = job->options.options.outlives_ranks;
    static const char *const endings[] = {"exit=3", "crash=11", "abort=7", "exit=0"};
    strv_t words = strv_split("join fence", " ");
    uint32_t taken = outlives ? NEEDS_OTHERS : 0;
    for (uint32_t count = below(scenario, 5); count > 0; count--) {
        uint32_t step = below(scenario, COUNT_OF(steps));
        if (!(taken >> step & 1))
            strv_add(&words, steps[step]);
        taken |= 1U << step;
    }
    if ((job->spawns = scenario->job_count == 1 && !outlives && one_in(scenario, 5)))
        strv_add(&words, "0:spawn=1");
    strv_add(&words, "fence finalize");
    if (one_in(scenario, 3)) {
        char **word = &words.items[below(scenario, (uint32_t) words.count)], *healthy = *word;
        bool is_missing = word == words.items && one_in(scenario, 3);
        uint32_t rank = below(scenario, size),
                 ending = below(scenario, COUNT_OF(endings) - (size == 1));
        *word =
            xasprintf("%s%u:%s %s", job->options.restarts && one_in(scenario, 2) ? "first " : "",
                      rank, is_missing ? "missing" : endings[ending], healthy);
        /* No job outlives a rank that others are waiting for in their start-up. */
        job->allowed |= outlives && word == words.items ? bit(STATUS_UNFINISHED) : 0;
        free(healthy);
    }
    char *script = strv_join(&words, " ");
    strv_clear(&words);
    return script;
}

static void plan_job(scenario_t *scenario, planned_job_t *job)
{
    const world_options_t *options = &scenario->options;
    uint32_t per_host = 1 + below(scenario, 3);
    job->count = options->standing ? 1 + below(scenario, options->hosts) : options->hosts;
    job->first = below(scenario, options->hosts - job->count + 1);
    job->hosts = xasprintf(options->irregular_names
                               ? "worker-[%u-%u].a-job-with-a-long-name.svc.cluster.local:%u"
                               : "n[%u-%u]:%u",
                           job->first + 1, job->first + job->count, per_host);
    job->size = job->count * per_host;
    job->options.options.outlives_ranks = one_in(scenario, 3);
    job->options.restarts =
        !job->options.options.outlives_ranks && one_in(scenario, 3) ? 1 + below(scenario, 2) : 0;
    job->options.request.oversubscribe = job->options.restarts && one_in(scenario, 2);
    job->script = plan_script(scenario, job, job->size);
    job->options.options.stdin_rank = one_in(scenario, 2) ? RANK_ALL : 0;
    job->options.request.hwthread_cpus = one_in(scenario, 20); /* which takes a survey */
}

static uint32_t daemon_of(const world_t *world, uint32_t host)
{
    return host + !plan_own_host(&world->plan, world->fleet.style);
}

/* A job that has processes on a host which is lost cannot succeed, unless it was asked to outlive
 * that. One that has no ranks there must not suffer, if the daemons stand and were all up. */
static void note_host_fault(scenario_t *scenario, planned_job_t *job, const platform_t *host,
                            bool was_ready)
{
    uint32_t first = daemon_of(scenario->world, job->first);
    bool has_ranks = host->self >= first && host->self < first + job->count,
         is_exposed = has_ranks || !was_ready || job->spawns;
    job->must_fail |= has_ranks && scenario->job_count == 1 && host->live_processes > 0 &&
                      !host->clock.is_frozen && !host_is_cut_off(host) &&
                      !job->options.options.outlives_ranks && !job->options.restarts;
    job->allowed |= is_exposed ? bit(STATUS_RUNTIME) : 0;
    job->faults += is_exposed;
    job->lost_daemon = is_exposed ? host->self : job->lost_daemon;
}

static void strike_host(scenario_t *scenario, fault_kind_t kind, uint32_t daemon)
{
    world_t *world = scenario->world;
    platform_t *host = &world->hosts[daemon];
    if (kind != KILL_DAEMON && host->state != HOST_RUNNING)
        return;
    bool was_ready = scenario->options.standing && world->clients->status == 0;
    for (planned_job_t *job = scenario->jobs; job < scenario->jobs + scenario->job_count; job++) {
        note_host_fault(scenario, job, host, was_ready);
        job->allowed |= kind == STOP_DAEMON && scenario->options.under_scheduler
                            ? bit(STATUS_SIGNAL_BASE + SIGTERM)
                            : 0;
    }
    if (kind == KILL_DAEMON)
        world_kill_daemon(world, daemon);
    else if (kind == FREEZE_DAEMON)
        host->clock.is_frozen = true;
    else if (kind == STOP_DAEMON)
        world_signal_daemon(world, daemon, SIGTERM, 0);
    else
        world_cut_off(world, daemon, 60);
}

/* Faults that follow each other closely could add up to more than the timeout. */
static void strike_link(scenario_t *scenario, fault_kind_t kind, uint32_t daemon)
{
    world_t *world = scenario->world;
    double now = world->timeline.agenda.now;
    if (kind == RESET_LINK) {
        world_break_uplink(world, daemon, cable_reset);
    } else if (scenario->link_fault_at == 0 || now > scenario->link_fault_at + 30) {
        scenario->link_fault_at = now;
        if (kind == STALL_LINK)
            world_break_uplink(world, daemon,
                               one_in(scenario, 2) ? cable_stall : cable_stall_one_way);
        else
            world_cut_off(world, daemon, 0.8 * world->fleet.settings.heartbeat_timeout);
    }
}

static void strike(scenario_t *scenario)
{
    world_t *world = scenario->world;
    fault_kind_t kind = below(scenario, FAULT_KINDS - !scenario->options.under_scheduler);
    uint32_t daemon = below(scenario, world->fleet.size),
             number = below(scenario, scenario->job_count);
    planned_job_t *job = &scenario->jobs[number];
    if (kind < HOST_FAULTS && daemon == DAEMON_HEAD)
        return;
    if (scenario->story)
        fprintf(scenario->story, "at %.4f s: %s %u\n", world->timeline.agenda.now,
                fault_names[kind], kind <= BREAK_TRANSPORT ? daemon : number);
    if (kind < HOST_FAULTS) {
        strike_host(scenario, kind, daemon);
    } else if (kind < BREAK_TRANSPORT) {
        strike_link(scenario, kind, daemon);
    } else if (kind == BREAK_TRANSPORT) {
        world->hosts[daemon].transport_down_until =
            world->timeline.agenda.now + (one_in(scenario, 2) ? 15 : 1e9);
    } else if (kind == INTERRUPT) {
        mpirun_signal(job->mpirun, MSG_INTERRUPT, SIGINT);
        job->allowed |= bit(STATUS_SIGNAL_BASE + SIGINT);
        job->faults++;
    } else if (kind == KILL_MPIRUN) {
        job->was_killed = true;
        mpirun_kill(job->mpirun);
    } else if (kind == ASK_STATUS) {
        mpirun_ask(world,
                   &(message_t){MSG_STATUS, .inquiry = {one_in(scenario, 2),
                                                        .kind = below(scenario, INQUIRIES)}});
    } else {
        world_cancel(world);
        for (job = scenario->jobs; job < scenario->jobs + scenario->job_count; job++) {
            job->allowed |= bit(STATUS_SIGNAL_BASE + SIGTERM) | bit(STATUS_RUNTIME);
            job->faults += 2;
        }
    }
}

static bool is_waiting(const scenario_t *scenario)
{
    for (uint32_t i = 0; i < scenario->job_count; i++)
        if (scenario->jobs[i].mpirun->link)
            return true;
    return false;
}

static void check_verdict(const scenario_t *scenario, const planned_job_t *job, uint32_t number)
{
    world_t *world = scenario->world;
    const mpirun_t *mpirun = job->mpirun;
    char host[80];
    snprintf(host, sizeof host, " on %s", fleet_name(&world->fleet, job->lost_daemon));
    int status = mpirun->status;
    bool outlives = job->options.options.outlives_ranks,
         is_exact = job->faults == 0 || (!outlives && !job->options.restarts);
    uint64_t survivable = outlives ? bit(STATUS_SIGNAL_BASE + SIGSEGV) | bit(STATUS_UNFINISHED) : 0;
    /* A daemon that is told to stop may end a rank before it has joined, and no job outlives that.
     */
    uint64_t allowed = job->allowed | mpirun->rank_faults;
    if (outlives && mpirun_has_said(mpirun, "killed by SIGTERM before joining") && job->faults > 0)
        allowed |= bit(STATUS_UNFINISHED);
    if (status < 0)
        world_violate(world, "mpirun %u got no verdict", number);
    else if (status == 0 &&
             mpirun->ranks_finished < (outlives ? !strstr(job->script, "exit=0 join") : job->size))
        world_violate(world, "mpirun %u succeeded with %u ranks", number, mpirun->ranks_finished);
    else if (status == STATUS_RUNTIME && outlives && mpirun_has_said(mpirun, "goes on with") &&
             !mpirun_has_said(mpirun, "no rank is left"))
        world_violate(world, "mpirun %u did not outlive a host", number);
    else if (status == 0 && (job->must_fail || (is_exact && mpirun->rank_faults & ~survivable)))
        world_violate(world, "mpirun %u succeeded, and should have failed", number);
    else if (status == 0 && is_exact && mpirun->lines_read != mpirun->lines_printed)
        world_violate(world, "mpirun %u wrote %zu of %zu lines", number, mpirun->lines_read,
                      mpirun->lines_printed);
    else if (status != 0 && !(allowed & bit(status)))
        world_violate(world, "mpirun %u ended with %d, for which there is no cause", number,
                      status);
    else if (status != 0 && job->faults == 0 && !mpirun_has_said(mpirun, mpirun->first_fault))
        world_violate(world, "mpirun %u did not name %s", number, mpirun->first_fault);
    else if (status == STATUS_RUNTIME && job->faults == 1 && !scenario->options.standing &&
             !mpirun_has_said(mpirun, host))
        world_violate(world, "mpirun %u did not say that it lost the daemon%s", number, host);
}

static void check_hosts(world_t *world, bool have_exited)
{
    for (const platform_t *host = world->hosts; host < world->hosts + world->fleet.size; host++) {
        if (host->state != HOST_RUNNING || host->clock.is_frozen)
            continue;
        if (have_exited)
            world_violate(world, "daemon %u is still running", host->self);
        else if (host->known_jobs > 0 || host->live_processes > 0)
            world_violate(world, "standing daemon %u still has %u jobs and %u processes",
                          host->self, host->known_jobs, host->live_processes);
    }
}

static void tell_outcome(const scenario_t *scenario)
{
    for (uint32_t i = 0; scenario->story && i < scenario->job_count; i++) {
        const planned_job_t *job = &scenario->jobs[i];
        fprintf(scenario->story, "mpirun %u%s --restarts %u -H %s %s: status %d\n", i,
                job->options.options.outlives_ranks ? " --with-ft ulfm" : "", job->options.restarts,
                job->hosts, job->script, job->mpirun->status);
        for (size_t j = 0; j < job->mpirun->notices.count; j++)
            fprintf(scenario->story, "  %s\n", job->mpirun->notices.items[j]);
    }
}

/* Strikes about `fault_count` times in as many steps as `*steps`, which it then sets to those
 * taken. */
static char *play(scenario_t *scenario, uint32_t fault_count, uint64_t *steps)
{
    world_t *world = scenario->world = world_create(&scenario->options);
    timeline_t *timeline = &world->timeline;
    if (scenario->options.standing)
        mpirun_ask(world, &(message_t){.type = MSG_AWAIT});
    for (planned_job_t *job = scenario->jobs; job < scenario->jobs + scenario->job_count; job++)
        job->mpirun = mpirun_start(world, job->hosts, job->script, &job->options);
    jobs_run += scenario->job_count;
    uint64_t next = fault_count ? below(scenario, (uint32_t) *steps + 1) : 0;
    while (is_waiting(scenario) && timeline->agenda.now < HANG_SECONDS && timeline_step(timeline)) {
        if (fault_count > 0 && timeline->steps >= next) {
            strike(scenario);
            fault_count--;
            next += below(scenario, (uint32_t) *steps / 4 + 1);
        }
    }
    *steps = timeline->steps;
    tell_outcome(scenario);
    for (uint32_t i = 0; i < scenario->job_count; i++)
        if (!scenario->jobs[i].was_killed)
            check_verdict(scenario, &scenario->jobs[i], i);
    if (scenario->options.standing) {
        timeline_run_for(timeline, 3 * world->fleet.settings.heartbeat_timeout);
        if (world->is_admitting)
            check_hosts(world, false);
        mpirun_ask(world, &(message_t){.type = MSG_STOP});
    }
    timeline_run_for(timeline, HANG_SECONDS);
    check_hosts(world, true);
    return world_destroy(world);
}

char *scenario_run(uint64_t seed, FILE *story)
{
    scenario_t scenario = {.random = seed, .story = story};
    plan_world(&scenario);
    const world_options_t *options = &scenario.options;
    scenario.job_count = options->standing ? 1 + below(&scenario, MOST_JOBS) : 1;
    for (uint32_t i = 0; i < scenario.job_count; i++)
        plan_job(&scenario, &scenario.jobs[i]);
    if (story)
        fprintf(story, "seed %" PRIu64 ": %u hosts, radix %u, %s%s%s%s%s%s%s\n", seed,
                options->hosts, options->radix, options->algorithm,
                options->head_has_ranks ? ", ranks on the launch host" : "",
                options->standing ? ", standing" : "",
                options->under_scheduler ? ", under a scheduler" : "",
                options->has_firewall ? ", over ssh" : "",
                options->names_port ? ", on a named port" : "",
                options->only_relays ? ", relayed" : "");
    uint64_t steps = 0;
    char *violation = play(&scenario, 0, &steps);
    if (!violation)
        violation =
            play(&scenario, 1 + (one_in(&scenario, 3) ? below(&scenario, MOST_FAULTS) : 0), &steps);
    for (uint32_t i = 0; i < scenario.job_count; i++) {
        free(scenario.jobs[i].hosts);
        free(scenario.jobs[i].script);
    }
    return violation;
}
