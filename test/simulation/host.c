/* A simulated host: stands in for orte/platform/host.c. */
#include "orte/features/stacks/unwind.h"
#include "orte/hardware/gpus.h"
#include "test/simulation/world.h"

enum { FIRST_DIAL_SECONDS = 30 }; /* half of plm_launch_timeout */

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
    host->failure_is_news = status != 0;
    watch_trigger(host->exit);
}

static void on_head_exiting(void *context)
{
    const platform_t *head = context;
    world_t *world = head->world;
    world->is_admitting = false;
    for (uint32_t daemon = 0; daemon < world->fleet.size; daemon++)
        world->hosts[daemon].was_lost =
            membership_is_lost(overlay_membership(head->overlay), daemon);
}

static void on_head_finished(void *host)
{
    on_daemon_finished(host, 0);
}

void host_start(platform_t *host, link_t *parent)
{
    world_t *world = host->world;
    host->state = HOST_RUNNING;
    host->exit = watch_timer(host->clock.loop, on_exit_timer, host);
    if (parent) {
        host->daemon =
            daemon_create(host, host->fleet, host->self, parent,
                          &(daemon_handlers_t){.finished = on_daemon_finished, .context = host});
    } else {
        world->head = head_create(host, &world->plan, host->fleet,
                                  &(head_handlers_t){.exiting = on_head_exiting,
                                                     .finished = on_head_finished,
                                                     .context = host});
        world->is_admitting = true;
    }
}

/* Hosts share the world's description of the fleet, as 500 copies would take too long. A daemon
 * keeps its own only if the welcome has left out the other hosts. */
static void on_welcome(void *context, message_t *message)
{
    platform_t *host = context;
    welcome_t *welcome = &message->welcome;
    if (message->type != MSG_WELCOME || welcome->daemon != host->self)
        world_violate(host->world, "daemon %u has had no welcome", host->self);
    if (host->world->options.irregular_names &&
        fleet_decode_hosts(&welcome->fleet, welcome->hosts)) {
        host->own_fleet = welcome->fleet;
        host->fleet = &host->own_fleet;
        welcome->fleet = (fleet_t){0};
    }
    link_t *link = host->first_link;
    host->first_link = NULL;
    host_start(host, link);
}

static void on_unwelcome(void *context, const char *why)
{
    platform_t *host = context;
    host->failure_is_news = true;
    host_end(host, HOST_FINISHED);
}

static platform_t *parent_of(const platform_t *host)
{
    return &host->world->hosts[tree_parent(tree_of(&host->world->fleet), host->self)];
}

static void dial_parent(void *context)
{
    static const link_handlers_t handlers = {.message = on_welcome, .closed = on_unwelcome};
    platform_t *host = context, *parent = parent_of(host);
    bool has_firewall = host->world->options.has_firewall;
    if (host->refuses_daemon)
        host_end(host, HOST_KILLED);
    else if (!has_firewall && !network_reaches(host, parent) &&
             loop_now(host->clock.loop) < FIRST_DIAL_SECONDS)
        timer_set(host->booter, TCP_RETRY_SECONDS);
    else if ((host->first_link = has_firewall && host->agent && !parent->clock.is_frozen
                                     ? agent_offer_link(host->agent)
                                     : network_dial(host, parent)))
        link_listen(host->first_link, SIZE_MAX, &handlers, host);
    else
        on_unwelcome(host, NULL);
}

void host_boot(platform_t *host, agent_t *agent)
{
    host->state = HOST_BOOTING;
    host->agent = agent;
    host->booter = watch_timer(host->clock.loop, dial_parent, host);
    timer_set(host->booter, timeline_delay(host->clock.timeline));
}

cable_t *host_connect(platform_t *host, platform_t *ancestor, link_t *links[2], bool is_dialled)
{
    cable_t *cable =
        cable_create(&ancestor->clock, &host->clock, links, &ancestor->sent, !is_dialled);
    *APPEND(host->connections, host->connection_count) =
        (connection_record_t){.cable = cable, .ancestor = ancestor->self};
    link_seal(links[0], NULL, is_dialled);
    link_seal(links[1], NULL, is_dialled);
    return cable;
}

bool host_is_cut_off(const platform_t *host)
{
    return host->world->timeline.agenda.now < host->cut_off_until;
}

bool host_has_ended(const platform_t *host)
{
    return host->state == HOST_FINISHED || host->state == HOST_KILLED;
}

/* A daemon cannot reconnect before its welcome, so a link fault spares that one message. */
void host_break_links(const platform_t *host, void (*how)(cable_t *cable))
{
    const world_t *world = host->world;
    for (const platform_t *lower = host; lower < world->hosts + world->fleet.size; lower++)
        for (size_t i = 0; lower->state != HOST_BOOTING && i < lower->connection_count; i++)
            if (lower == host || lower->connections[i].ancestor == host->self)
                how(lower->connections[i].cable);
}

static void close_cable(cable_t *cable)
{
    cable_end(cable, LINK_CLOSED);
}

static void take_apart(platform_t *host)
{
    if (host->daemon) {
        daemon_destroy(host->daemon);
    } else {
        head_destroy(host->world->head);
        host->world->is_admitting = false;
    }
    launcher_destroy(host->launcher);
    pmi_destroy(host->pmi);
    transport_drop_packets(host);
    watch_destroy(host->exit);
    fleet_clear(&host->own_fleet);
}

/* What a killed daemon says while it is taken apart must not arrive. The kernel resets a killed
 * process's connections if they have unread data, and otherwise closes them. */
void host_end(platform_t *host, unsigned state)
{
    if (host->state == HOST_IDLE || host_has_ended(host))
        return;
    bool was_running = host->state == HOST_RUNNING;
    host->state = state;
    host->failure_is_news |= state == HOST_KILLED;
    if (state == HOST_KILLED)
        host_break_links(host, host->world->timeline.steps % 4 ? close_cable : cable_reset);
    if (was_running)
        take_apart(host);
    link_destroy(host->first_link);
    watch_destroy(host->booter);
    agents_note_exit(host);
}

/* Only ssh gives a daemon a stdin of its own to watch, and only if that is not the link. */
bool platform_agent_has_gone(const platform_t *platform)
{
    const world_options_t *options = &platform->world->options;
    return !options->under_scheduler && !options->has_firewall && !platform->agent &&
           !host_is_cut_off(platform) && !host_is_cut_off(parent_of(platform));
}

launcher_t *platform_launch_children(platform_t *platform, const launcher_handlers_t *handlers,
                                     void *context)
{
    static char *no_variables[] = {NULL};
    static const strv_t env = {.items = no_variables};
    return platform->launcher = launcher_create(platform->clock.loop, platform->fleet,
                                                platform->self, &env, handlers, context);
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
        .world = asked_world,
        .timer = watch_timer(asked_world->outside.loop, on_scheduler_answer, question),
        .answer = answer,
        .context = context};
    timer_set(question->timer, timeline_delay(&asked_world->timeline));
}

static bool has_sent(signal_t signal)
{
    return signal.sender == SCHEDULER_PID;
}

const scheduler_t *platform_scheduler(const platform_t *platform)
{
    static const scheduler_t scheduler = {.title = "The scheduler",
                                          .grace_setting = "grace time",
                                          .has_sent = has_sent,
                                          .ask_state = ask_state};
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

void platform_survey(platform_t *platform, const survey_t *survey, survey_answer_t *answer)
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
        (surveyed_host_t){.daemon = platform->self, .signature = 1, .gpus = packer_finish(&gpus)};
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

void stacks_take(const idset_t *pids, const stacks_wanted_t *wanted, double seconds,
                 stacks_fn *callback, void *context)
{
    strv_t stacks = {0};
    for (size_t i = 0; i < pids->count; i++)
        strv_addf(&stacks, "%s\tprogram\t\t0\nmain\tprogram\tmain.c\t7",
                  pids->items[i] == FIRST_PID + 1 ? "compute" : "MPI_Barrier");
    callback(context, &stacks);
    strv_clear(&stacks);
}

/* Rank 1 is the odd one, here and above. */
usage_t platform_measure(platform_t *platform, uint32_t pid)
{
    return pid == FIRST_PID + 1 ? (usage_t){.activity = ACTIVITY_DISK_WAIT, .rss_kb = 900 << 10}
                                : (usage_t){.activity = ACTIVITY_RUNNING,
                                            .cpu_seconds = loop_now(platform->clock.loop),
                                            .rss_kb = 100 << 10};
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
