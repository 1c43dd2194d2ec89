#include "test/simulation/world.h"

#include "opal/util/text.h"
#include "orte/runtime/settings.h"

void world_load_components(void)
{
    strv_t given = {0}, for_ranks = {0};
    problem_t problem;
    setenv("HOME", "/nonexistent", true);
    strv_add(&given, "mca_base_component_path=" BUILD_FOLDER);
    if (!settings_load(&given, NULL, &for_ranks, &problem))
        exit(problem_report(&problem));
    strv_clear(&given);
    strv_clear(&for_ranks);
}

static world_t *current; /* there is one at a time */

platform_t *host_of_loop(const loop_t *loop)
{
    platform_t *host = current->hosts;
    while (host->clock.loop != loop)
        host++;
    return host;
}

static void plan_hosts(world_t *world)
{
    const world_options_t *options = &world->options;
    for (uint32_t i = 1; i <= options->hosts; i++) {
        char name[64];
        snprintf(name, sizeof name,
                 options->irregular_names ? "worker-%u.a-job-with-a-long-name.svc.cluster.local"
                                          : "n%u",
                 i);
        hosts_add(&world->plan.pool.hosts,
                  &(host_entry_t){.name = name, .slots = 4, .counted = true});
    }
    world->plan.pool.local = options->head_has_ranks ? world->plan.pool.hosts.items[0] : NULL;
    world->plan.dvm_name = options->standing ? "simulated" : NULL;
}

static void describe_fleet(world_t *world)
{
    const world_options_t *options = &world->options;
    fleet_t *fleet = &world->fleet;
    *fleet = (fleet_t){.id.text = "simulated",
                       .plm = xstrdup(options->under_scheduler ? "slurm" : "ssh"),
                       .daemon_path = xstrdup("rollcalld"),
                       .daemons =
                           options->under_scheduler ? simulated_srun.daemons : (daemon_traits_t){0},
                       .grpcomm = xstrdup(options->algorithm ? options->algorithm : "direct"),
                       .standing = options->standing,

                       .only_relays = options->only_relays};
    fleet_params_read(&fleet->params);
    fleet->params.errmgr_heartbeat_timeout = 30;
    fleet->params.errmgr_warn_after = 10;
    fleet->params.dataplane_link_timeout = 2;
    if (options->park_limit)
        fleet->params.grpcomm_park_limit = options->park_limit;
    default_text(&fleet->scheduler, options->under_scheduler ? "simulated" : NULL);
    inventory_number_hosts(&world->plan, "head", fleet);
    fleet->radix = options->radix ? options->radix : fleet->size;
}

world_t *world_create_headless(const world_options_t *options)
{
    world_t *world = current = NEW(world_t);
    *world = (world_t){.options = *options,
                       .allocation = {.state = ALLOCATION_RUNNING, .grace = SCHEDULER_GRACE}};
    timeline_init(&world->timeline, options->seed, options->slowest > 0 ? options->slowest : 0.01);
    process_clock_init(&world->outside, &world->timeline);
    plan_hosts(world);
    describe_fleet(world);
    problem_t problem;
    component_t *component = component_find("grpcomm", world->fleet.grpcomm, &problem);
    if (!component || !grpcomm_choice_load(component, &world->choice, &problem))
        exit(problem_report(&problem));
    component_find("plm", "slurm", &problem)->module = &simulated_srun;
    putenv(options->names_port ? "PORT=7000" : "PORT=");
    world->hosts = NEW_ARRAY(platform_t, world->fleet.size);
    for (uint32_t daemon = 0; daemon < world->fleet.size; daemon++) {
        world->hosts[daemon] = (platform_t){.world = world, .self = daemon, .fleet = &world->fleet};
        process_clock_init(&world->hosts[daemon].clock, &world->timeline);
    }
    return world;
}

world_t *world_create(const world_options_t *options)
{
    world_t *world = world_create_headless(options);
    host_start(&world->hosts[DAEMON_HEAD], NULL);
    return world;
}

char *world_destroy(world_t *world)
{
    for (uint32_t daemon = world->fleet.size; daemon-- > 0;)
        host_end(&world->hosts[daemon], HOST_KILLED);
    mpirun_t *mpirun, *next;
    DL_FOREACH_SAFE (world->clients, mpirun, next)
        mpirun_destroy(mpirun);
    world->allocation.state = ALLOCATION_UNKNOWN;
    while (timeline_step(&world->timeline)) /* the scheduler's last answers */
        continue;
    if (timeline_clear(&world->timeline) > 0)
        world_violate(world, "a timer has outlived its process");
    for (uint32_t daemon = 0; daemon < world->fleet.size; daemon++) {
        for (size_t i = 0; i < world->hosts[daemon].connection_count; i++)
            cable_release(world->hosts[daemon].connections[i].cable);
        free(world->hosts[daemon].connections);
        loop_destroy(world->hosts[daemon].clock.loop);
    }
    char *violation = world->violation;
    loop_destroy(world->outside.loop);
    fleet_clear(&world->fleet);
    hosts_clear(&world->plan.pool.hosts);
    free(world->hosts);
    free(world);
    return violation;
}

void world_violate(world_t *world, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (!world->violation)
        world->violation = xvasprintf(format, arguments);
    va_end(arguments);
}

void world_kill_daemon(world_t *world, uint32_t daemon)
{
    world->hosts[daemon].refuses_daemon = true;
    host_end(&world->hosts[daemon], HOST_KILLED);
}

void world_break_uplink(world_t *world, uint32_t daemon, void (*how)(cable_t *cable))
{
    const platform_t *host = &world->hosts[daemon];
    for (size_t i = 0; host->state != HOST_BOOTING && i < host->connection_count; i++)
        how(host->connections[i].cable);
}

void world_cut_off(world_t *world, uint32_t daemon, double seconds)
{
    world->hosts[daemon].cut_off_until =
        MAX(world->hosts[daemon].cut_off_until, world->timeline.agenda.now + seconds);
    host_break_links(&world->hosts[daemon], cable_stall);
}

void world_signal_daemon(world_t *world, uint32_t daemon, int number, pid_t sender)
{
    const platform_t *host = &world->hosts[daemon];
    if (host->state == HOST_RUNNING && !host->clock.is_frozen)
        host->handlers->signalled(host->context, (signal_t){.number = number, .sender = sender});
}

void world_cancel(world_t *world)
{
    world->allocation.state = ALLOCATION_ENDING;
    for (uint32_t daemon = 1; daemon < world->fleet.size; daemon++) {
        world->hosts[daemon].refuses_daemon = true;
        if (world->hosts[daemon].state == HOST_BOOTING)
            host_end(&world->hosts[daemon], HOST_KILLED);
        world_signal_daemon(world, daemon, SIGTERM, SCHEDULER_PID);
    }
}
