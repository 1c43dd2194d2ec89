/* A simulated host: stands in for orte/platform/host.c. */
#include "orte/hardware/gpus.h"
#include "test/simulation/world.h"

static void on_exit_timer(void *host)
{
    host_end(host, HOST_FINISHED);
}

static void on_daemon_finished(void *context, int status)
{
    platform_t *host = context;
    if (host->known_jobs > 0 || host->live_processes > 0)
        world_violate(host->world, "daemon %u has finished with %u jobs and %u processes",
                      host->self, host->known_jobs, host->live_processes);
    watch_trigger(host->exit);
}

static void on_head_exiting(void *context)
{
    ((platform_t *) context)->world->is_admitting = false;
}

static void on_head_finished(void *host)
{
    on_daemon_finished(host, 0);
}

/* As a welcome would, it leaves out the other hosts if their list is long. */
static void take_welcome(platform_t *host)
{
    const fleet_t *fleet = &host->world->fleet;
    bytes_t *all =
        host->world->options.irregular_names ? fleet_encode_hosts(fleet, 0, fleet->size) : NULL;
    if (all && fleet_hosts_need_xcast(fleet, all->size)) {
        frame_t frame = message_encode(&(message_t){MSG_WELCOME, .welcome.fleet = *fleet});
        message_t welcome;
        message_decode(span_of(frame.head), frame.tail, 0, &welcome);
        host->own_fleet = welcome.welcome.fleet;
        host->fleet = &host->own_fleet;
        frame_unref(frame);
    }
    bytes_unref(all);
}

void host_start(platform_t *host, link_t *parent)
{
    world_t *world = host->world;
    host->state = HOST_RUNNING;
    host->exit = watch_timer(host->clock.loop, on_exit_timer, host);
    if (parent) {
        take_welcome(host);
        host->daemon =
            daemon_create(host, host->fleet, host->self, parent,
                          &(daemon_hooks_t){.finished = on_daemon_finished, .context = host});
    } else {
        world->head = head_create(host, &world->plan, host->fleet,
                                  &(head_hooks_t){on_head_exiting, on_head_finished, host});
        world->is_admitting = true;
    }
}

void host_connect(platform_t *host, platform_t *ancestor, link_t *links[2])
{
    cable_t *cable = cable_create(&ancestor->clock, &host->clock, links, &ancestor->sent);
    *APPEND(host->connections, host->connection_count) =
        (connection_record_t){cable, ancestor->self};
}

bool host_is_cut_off(const platform_t *host)
{
    return host->world->timeline.agenda.now < host->cut_off_until;
}

/* A process that is killed resets its connections only if they have something unread. */
static void close_cable(cable_t *cable)
{
    cable_end(cable, LINK_CLOSED);
}

void host_end(platform_t *host, unsigned state)
{
    world_t *world = host->world;
    if (host->state != HOST_RUNNING)
        return;
    host->state = state;
    if (state == HOST_KILLED) /* what it says as it is taken apart must not arrive */
        world_break_uplink(world, host->self,
                           world->timeline.steps % 4 ? close_cable : cable_reset);
    if (host->daemon) {
        daemon_destroy(host->daemon);
        launcher_note_exit(world->hosts[tree_parent(tree_of(&world->fleet), host->self)].launcher,
                           host->self);
    } else {
        head_destroy(world->head);
        world->is_admitting = false;
    }
    launcher_destroy(host->launcher);
    host->launcher = NULL;
    pmi_destroy(host->pmi);
    transport_drop_packets(host);
    watch_destroy(host->exit);
    fleet_clear(&host->own_fleet);
}

typedef struct {
    world_t *world;
    watch_t *timer;
    allocation_state_fn *answer;
    void *context;
} scheduler_question_t;

static world_t *asked_world; /* a scheduler is told nothing of who asks */

static void on_scheduler_answer(void *context)
{
    scheduler_question_t *question = context;
    question->answer(question->context, question->world->allocation);
    watch_destroy(question->timer);
    free(question);
}

static void ask_state(const scheduler_t *self, allocation_state_fn *answer, void *context)
{
    scheduler_question_t *question = NEW(scheduler_question_t);
    *question = (scheduler_question_t){
        asked_world, watch_timer(asked_world->outside.loop, on_scheduler_answer, question), answer,
        context};
    timer_set(question->timer, timeline_delay(&asked_world->timeline));
}

static bool has_sent(signal_t signal)
{
    return signal.sender == SCHEDULER_PID;
}

const scheduler_t *platform_scheduler(const platform_t *platform)
{
    static const scheduler_t scheduler = {"The scheduler", .grace_setting = "grace time",
                                          .has_sent = has_sent, .ask_state = ask_state};
    asked_world = platform->world;
    return platform->fleet->scheduler ? &scheduler : NULL;
}

loop_t *platform_loop(const platform_t *platform)
{
    return platform->clock.loop;
}

void platform_attach(platform_t *platform, overlay_t *overlay, const platform_handlers_t *handlers,
                     void *context)
{
    platform->overlay = overlay;
    platform->handlers = handlers;
    platform->context = context;
}

void platform_detach(platform_t *platform, const char *why)
{
}

bool platform_load_algorithm(platform_t *platform, const char *names, grpcomm_choice_t *choice,
                             problem_t *problem)
{
    *choice = platform->world->choice;
    return true;
}

void platform_prepare_for_threads(platform_t *platform)
{
}

void platform_survey(platform_t *platform, const question_t *question, answer_t *answer)
{
    static char *xml;
    if (!xml) {
        topology_t *topology = topology_from_description("core:4 pu:1", &(problem_t){0});
        xml = hardware_to_xml(topology->hwloc);
        topology_destroy(topology);
    }
    packer_t gpus = {0};
    gpus_pack(&gpus, &(gpus_t){0});
    *APPEND(answer->topologies, answer->topology_count) = (surveyed_topology_t){1, xstrdup(xml)};
    *APPEND(answer->hosts, answer->host_count) =
        (surveyed_host_t){platform->self, 1, packer_finish(&gpus)};
}

char *platform_switch_name(const platform_t *platform)
{
    uint32_t switches = platform->world->options.switches;
    return switches ? xasprintf("s%u", platform->self % switches) : NULL;
}

bool platform_is_crowded_by(platform_t *platform, uint32_t ranks)
{
    return false;
}

void platform_take_stacks(platform_t *platform, const uint32_t *pids, size_t count, double seconds,
                          stacks_fn *callback, void *context)
{
    strv_t stacks = {0};
    for (size_t i = 0; i < count; i++)
        strv_addf(&stacks, "%s\tprogram\t\t0\nmain\tprogram\tmain.c\t7",
                  pids[i] == FIRST_PID + 1 ? "compute" : "MPI_Barrier");
    callback(context, &stacks);
    strv_clear(&stacks);
}

void platform_check_host(platform_t *platform, const question_t *question, answer_t *answer)
{
}

void platform_find_port(platform_t *platform, answer_t *answer)
{
}

void platform_take_file(platform_t *platform, const file_piece_t *piece)
{
}

void platform_answer_for_files(platform_t *platform, const question_t *question, answer_t *answer)
{
}

/* Rank 1 is the odd one, here and above. */
usage_t platform_measure(platform_t *platform, uint32_t pid)
{
    return pid == FIRST_PID + 1
               ? (usage_t){ACTIVITY_DISK_WAIT, .rss_kb = 900 << 10}
               : (usage_t){ACTIVITY_RUNNING, loop_now(platform->clock.loop), .rss_kb = 100 << 10};
}

bool platform_descendants_have_had(platform_t *platform, int number)
{
    return false;
}

/* A simulated stray always keeps its job's variables. */
size_t platform_signal_strays(platform_t *platform, int number)
{
    return 0;
}

void platform_lend_environment(platform_t *platform, uint32_t job, const strv_t *env)
{
}

bool platform_lend_stdin(platform_t *platform, uint32_t job, int input)
{
    return false;
}
