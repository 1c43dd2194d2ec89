/* Turns a seed into a fleet, its jobs and their faults. promises.c judges each job. */
#include "test/simulation/scenario.h"

#include "opal/util/text.h"
#include "test/simulation/promises.h"

#include <inttypes.h>

enum { MOST_JOBS = 4, MOST_FAULTS = 4, HANG_SECONDS = 600 };
#define SLOW_READ_SECONDS 0.02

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
    KILL_HEAD,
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
                                          "kill the head of mpirun",
                                          "cancel the allocation of mpirun"};

typedef struct {
    uint64_t random;
    world_options_t options;
    planned_job_t jobs[MOST_JOBS];
    uint32_t job_count;
    world_t *world;
    FILE *story;
    unsigned strikes;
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

/* One rank fails whenever it runs on the host that an idle fleet first gives it. */
static void plan_sick_host(scenario_t *scenario, planned_job_t *job, char **word)
{
    uint32_t rank = below(scenario, job->size);
    char *healthy = *word;
    job->flaw = FAILS_ON_ONE_HOST;
    *word = xasprintf("on=%u %u:%s %s", job->first + rank / job->per_host, rank,
                      one_in(scenario, 2) ? "exit=3" : "crash=11", healthy);
    free(healthy);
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
    if (job->count <= 40 && one_in(scenario, 16))
        strv_add(&words, "flood=20"); /* more than a window */
    if ((job->spawns = scenario->job_count == 1 && !outlives && one_in(scenario, 5)))
        strv_add(&words, "0:spawn=1");
    strv_add(&words, "fence finalize");
    if (job->options.restarts && one_in(scenario, 4)) {
        plan_sick_host(scenario, job, &words.items[below(scenario, (uint32_t) words.count)]);
    } else if (one_in(scenario, 3)) {
        char **word = &words.items[below(scenario, (uint32_t) words.count)], *healthy = *word;
        bool is_missing = word == words.items && one_in(scenario, 3);
        uint32_t rank = below(scenario, size),
                 ending = below(scenario, COUNT_OF(endings) - (size == 1));
        bool is_once = job->options.restarts && one_in(scenario, 2);
        job->flaw = is_missing ? CANNOT_START : is_once ? FAILS_ONCE : FAILS_ALWAYS;
        *word = xasprintf("%s%u:%s %s", is_once ? "first " : "", rank,
                          is_missing ? "missing" : endings[ending], healthy);
        free(healthy);
    }
    char *script = strv_join(&words, " ");
    strv_clear(&words);
    return script;
}

static void plan_job(scenario_t *scenario, planned_job_t *job)
{
    const world_options_t *options = &scenario->options;
    job->per_host = 1 + below(scenario, 3);
    job->count = options->standing || one_in(scenario, 3) ? 1 + below(scenario, options->hosts)
                                                          : options->hosts;
    uint32_t first = below(scenario, options->hosts - job->count + 1);
    job->first = first + (options->under_scheduler || !options->head_has_ranks);
    job->hosts = xasprintf(options->irregular_names
                               ? "worker-[%u-%u].a-job-with-a-long-name.svc.cluster.local:%u"
                               : "n[%u-%u]:%u",
                           first + 1, first + job->count, job->per_host);
    job->options.options.outlives_ranks = one_in(scenario, 3);
    job->options.restarts =
        !job->options.options.outlives_ranks && one_in(scenario, 3) ? 1 + below(scenario, 3) : 0;
    job->options.spec.oversubscribe = job->options.restarts && one_in(scenario, 2);
    uint32_t spare_hosts = job->options.restarts ? below(scenario, MIN(job->count, 3)) : 0;
    job->size = job->segment.count = (job->count - spare_hosts) * job->per_host;
    job->has_unreachable_spare = spare_hosts > 0 && !options->standing &&
                                 !options->under_scheduler &&
                                 first + job->count == options->hosts && one_in(scenario, 3);
    job->spare_hosts = spare_hosts - job->has_unreachable_spare;
    job->shares_hosts = scenario->job_count > 1;
    job->options.spec.segments = &job->segment;
    job->script = plan_script(scenario, job, job->size);
    job->options.options.stdin_rank = one_in(scenario, 2) ? RANK_ALL : 0;
    job->options.spec.hwthread_cpus = one_in(scenario, 20); /* which takes a survey */
}

static void strike_host(scenario_t *scenario, fault_kind_t kind, uint32_t daemon)
{
    world_t *world = scenario->world;
    platform_t *host = &world->hosts[daemon];
    if (kind != KILL_DAEMON && host->state != HOST_RUNNING)
        return;
    bool gives_143 = kind == STOP_DAEMON && scenario->options.under_scheduler;
    /* The fleet outlives a host once it is ready, or for a single mpirun once the job has started.
     */
    world->may_stop |=
        scenario->options.standing ? world->clients->status != 0 : !world->clients->ranks;
    for (planned_job_t *job = scenario->jobs; job < scenario->jobs + scenario->job_count; job++)
        promises_note_host_fault(job, host,
                                 status_bit(STATUS_RUNTIME) |
                                     (gives_143 ? status_bit(STATUS_SIGNAL_BASE + SIGTERM) : 0));
    host->is_struck = true;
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
            world_cut_off(world, daemon, 0.8 * world->fleet.params.errmgr_heartbeat_timeout);
    }
}

static void strike_fleet(scenario_t *scenario, fault_kind_t kind)
{
    scenario->world->may_stop = true;
    for (planned_job_t *job = scenario->jobs; job < scenario->jobs + scenario->job_count; job++) {
        job->faults.cut_off_outcome |= kind == KILL_HEAD;
        job->faults.fatal |=
            kind == CANCEL ? status_bit(STATUS_SIGNAL_BASE + SIGTERM) | status_bit(STATUS_RUNTIME)
                           : 0;
        job->faults.count += 2;
    }
    if (kind == CANCEL)
        world_cancel(scenario->world);
    else
        world_kill_daemon(scenario->world, DAEMON_HEAD);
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
    scenario->strikes++;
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
        job->faults.fatal |= status_bit(STATUS_SIGNAL_BASE + SIGINT);
        job->faults.count++;
    } else if (kind == KILL_MPIRUN) {
        job->faults.cut_off_outcome = true;
        mpirun_kill(job->mpirun);
    } else if (kind == ASK_STATUS) {
        mpirun_ask(world, &(message_t){.type = MSG_STATUS,
                                       .inquiry = {.as_json = one_in(scenario, 2),
                                                   .kind = below(scenario, INQUIRIES)}});
    } else {
        strike_fleet(scenario, kind);
    }
}

static bool is_waiting(const scenario_t *scenario)
{
    for (uint32_t i = 0; i < scenario->job_count; i++)
        if (scenario->jobs[i].mpirun->link)
            return true;
    return false;
}

/* Only a host that was struck may be lost: every other must have reconnected. */
static void check_hosts(world_t *world, bool have_exited)
{
    for (const platform_t *host = world->hosts; host < world->hosts + world->fleet.size; host++) {
        bool is_running = host->state == HOST_RUNNING && !host->clock.is_frozen;
        if (!world->may_stop && !host->is_struck && (have_exited ? host->was_lost : !is_running))
            world_violate(world, "daemon %u was lost without a cause", host->self);
        else if (is_running && have_exited)
            world_violate(world, "daemon %u is still running", host->self);
        else if (is_running && world->is_admitting &&
                 (host->known_jobs > 0 || host->live_processes > 0))
            world_violate(world, "standing daemon %u still has %u jobs and %u processes",
                          host->self, host->known_jobs, host->live_processes);
    }
}

/* A dead head's children notice within a second, if their links are TCP and they have ssh to watch.
 * The rest take their timeouts, which check_hosts waits for. */
static void check_head_death(const scenario_t *scenario)
{
    world_t *world = scenario->world;
    if (world->hosts->state != HOST_KILLED || scenario->strikes > 1 ||
        scenario->options.has_firewall || scenario->options.under_scheduler)
        return;
    timeline_run_for(&world->timeline, 1 + world->fleet.params.odls_base_sigkill_timeout);
    for (const platform_t *host = world->hosts + 1; host < world->hosts + world->fleet.size; host++)
        if (host->live_processes > 0)
            world_violate(world, "ranks of daemon %u have outlived the head", host->self);
}

static void tell_outcome(const scenario_t *scenario)
{
    for (uint32_t i = 0; scenario->story && i < scenario->job_count; i++) {
        const planned_job_t *job = &scenario->jobs[i];
        fprintf(scenario->story, "mpirun %u%s --restarts %u -n %u%s -H %s %s: status %d\n", i,
                job->options.options.outlives_ranks ? " --with-ft ulfm" : "", job->options.restarts,
                job->size, job->options.spec.oversubscribe ? " --oversubscribe" : "", job->hosts,
                job->script, job->mpirun->status);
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
    platform_t *last_host = &world->hosts[world->fleet.size - 1];
    last_host->refuses_daemon = last_host->is_struck = scenario->jobs->has_unreachable_spare;
    if (scenario->options.standing)
        mpirun_ask(world, &(message_t){.type = MSG_AWAIT});
    else
        world->plan.does_without_bad_hosts = scenario->jobs->options.restarts > 0;
    for (planned_job_t *job = scenario->jobs; job < scenario->jobs + scenario->job_count; job++) {
        job->mpirun = mpirun_start(world, job->hosts, job->script, &job->options);
        job->mpirun->write_seconds = strstr(job->script, "flood") ? SLOW_READ_SECONDS : 0;
    }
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
        promises_check_job(&scenario->jobs[i], i);
    check_head_death(scenario);
    if (scenario->options.standing) {
        uint32_t depth = tree_depth(tree_of(&world->fleet), world->fleet.size - 1),
                 waits = scenario->options.has_firewall && scenario->strikes ? MAX(depth, 2) : 2;
        timeline_run_for(timeline, 1.5 * waits * world->fleet.params.errmgr_heartbeat_timeout);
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
