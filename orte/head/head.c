/* Creates the head's modules, and follows the table `life` from the launch of the daemons to their
 * exit. No job is placed before every daemon is up and has the list of hosts, because only the row
 * that leads to READY opens the queue. The daemons are told to exit only from STOPPING, once the
 * clients are idle, so every session can still use the tree to end its ranks and collect their
 * output. */
#include "orte/head/head.h"

#include "opal/util/machine.h"
#include "opal/util/text.h"
#include "orte/daemon/daemon.h"
#include "orte/head/clients.h"
#include "orte/head/fleet/bad_hosts.h"
#include "orte/head/fleet/notifications.h"
#include "orte/head/report/inquiries.h"
#include "orte/head/session/sessions.h"
#include "orte/hooks/hooks.h"

enum { NOTICES_REMEMBERED = 16 };

enum {
    LAUNCHING = 1 << 0,
    SHARING_HOSTS = 1 << 1,
    READY = 1 << 2,
    STOPPING = 1 << 3, /* the sessions are ending */
    EXITING = 1 << 4,  /* the daemons are exiting */
};

enum { ALL_UP = 1 << 0, HOSTS_KNOWN_TO_ALL = 1 << 1, TOLD_TO_STOP = 1 << 2, CLIENTS_IDLE = 1 << 3 };

struct head {
    head_handlers_t handlers;
    machine_t life;
    daemon_t *daemon;
    head_parts_t parts;
    sessions_t *sessions;
    inquiries_t *inquiries;
    bad_hosts_t *bad_hosts;
    watch_t *reminder;
    char *notices[NOTICES_REMEMBERED];
    size_t notice_count;
};

void head_tell(head_t *head, const char *line)
{
    if (!machine_is_in(&head->life, EXITING))
        clients_tell(head->parts.clients, line);
}

static void on_hosts_shared(void *context, void *answer)
{
    machine_raise(&((head_t *) context)->life, HOSTS_KNOWN_TO_ALL);
}

static void share_hosts(void *context)
{
    head_t *head = context;
    const fleet_t *fleet = head->parts.fleet;
    timer_cancel(head->reminder);
    bytes_t *hosts = fleet_encode_hosts(fleet, 0, fleet_launch_size(fleet));
    bool needs_xcast = fleet_hosts_need_xcast(fleet, hosts->size);
    bytes_unref(hosts);
    if (needs_xcast)
        reducer_ask(head->parts.reducer, &hosts_question, NULL, 0, on_hosts_shared, head);
    else
        machine_raise(&head->life, HOSTS_KNOWN_TO_ALL);
}

static void take_jobs(void *context)
{
    head_t *head = context;
    const fleet_t *fleet = head->parts.fleet;
    uint32_t size = fleet_launch_size(fleet);
    if (fleet->verbose)
        head_tell(head, phrase_of("%u daemon%s up; collectives use %s", size,
                                  size == 1 ? " is" : "s are", fleet->grpcomm)
                            .text);
    inventory_share_switches(head->parts.inventory);
    queue_open(head->parts.queue);
    clients_note_ready(head->parts.clients);
}

/* A platform that has started the daemons learns from them how the job has ended. An agent would
 * only report their status as a fault of its own. */
static void shut_down(void *context)
{
    const head_t *head = context;
    bool tells_platform = head->parts.plan->joiners > 0 && !head->parts.fleet->standing;
    head->handlers.exiting(head->handlers.context);
    daemon_shut_down(head->daemon, tells_platform ? sessions_last_status(head->sessions) : 0);
}

/* clang-format off */
static const transition_t life[] = {
    {LAUNCHING,                         ALL_UP,             share_hosts, SHARING_HOSTS},
    {SHARING_HOSTS,                     HOSTS_KNOWN_TO_ALL, take_jobs,   READY},
    {LAUNCHING | SHARING_HOSTS | READY, TOLD_TO_STOP,       NULL,        STOPPING},
    {STOPPING,                          CLIENTS_IDLE,       shut_down,   EXITING},
    {0},
};
/* clang-format on */

void head_stop(head_t *head, const failure_t *why)
{
    bad_hosts_hurry(head->bad_hosts);
    machine_raise(&head->life, TOLD_TO_STOP);
    clients_stop(head->parts.clients, why);
    sessions_stop(head->sessions, why);
}

static void expel(head_t *head, const failure_t *why)
{
    clients_lose_host(head->parts.clients, why);
    overlay_expel(head->parts.overlay, why->host);
    queue_note_lost_hosts(head->parts.queue);
}

static void on_fleet_failure(void *context, message_t *message)
{
    head_t *head = context;
    const failure_t *failure = &message->failure;
    const head_parts_t *parts = &head->parts;
    fleet_decision_t decision = errmgr_decide_for_fleet(
        failure, (fleet_situation_t){.is_standing = parts->fleet->standing,
                                     .is_ready = queue_is_open(parts->queue),
                                     .has_launched = jobs_have_launched(parts->jobs),
                                     .is_of_latecomer =
                                         failure->host < parts->fleet->size &&
                                         inventory_is_latecomer(parts->inventory, failure->host)});
    bool is_member = failure->host != DAEMON_HEAD && failure->host < parts->fleet->size &&
                     !membership_is_lost(overlay_membership(parts->overlay), failure->host);
    if (machine_is_in(&head->life, EXITING) || (decision.expels_host && !is_member))
        return;
    if (failure->kind == FAILURE_NO_DAEMON && machine_is_in(&head->life, LAUNCHING)) {
        bad_hosts_add(head->bad_hosts, failure);
        return;
    }
    if (decision.stops_fleet)
        head_stop(head, failure);
    if (decision.expels_host)
        expel(head, failure);
}

/* When many hosts log the same line, it is shown once. */
static void on_log(void *context, message_t *message)
{
    head_t *head = context;
    const char *text = message->text;
    for (size_t i = 0; i < NOTICES_REMEMBERED && !head->parts.fleet->verbose; i++)
        if (head->notices[i] && same_text(head->notices[i], text))
            return;
    replace_text(&head->notices[head->notice_count++ % NOTICES_REMEMBERED], text);
    head_tell(head, phrase_of("%s: %s", fleet_name(head->parts.fleet, message->source), text).text);
}

static void on_up(void *context, message_t *message)
{
    head_t *head = context;
    launcher_note_up(head->parts.launcher, message->source);
    if (inventory_note_up(head->parts.inventory, message->source, &message->arrival))
        machine_raise(&head->life, ALL_UP);
    if (!inventory_is_latecomer(head->parts.inventory, message->source))
        return;
    head_tell(head, phrase_of("the daemon on %s has joined as a spare",
                              fleet_name(head->parts.fleet, message->source))
                        .text);
    queue_note_new_host(head->parts.queue);
}

static void on_pass_on(void *context, message_t *message)
{
    launcher_pass_on(((head_t *) context)->parts.launcher, message->data);
}

static void remind_of_daemons(void *context)
{
    head_t *head = context;
    phrase_t hosts = inventory_describe_coming(head->parts.inventory);
    if (*hosts.text)
        head_tell(head, phrase_of("after %g s, still waiting for a daemon to start on %s",
                                  head->parts.fleet->params.errmgr_warn_after, hosts.text)
                            .text);
}

static void on_stop(void *head, const failure_t *why)
{
    head_stop(head, why);
}

static void on_bad_host(void *head, const char *line)
{
    head_tell(head, line);
}

static void on_bad_hosts_left_out(void *head)
{
    machine_raise(&((head_t *) head)->life, ALL_UP);
}

static void on_clients_changed(void *context)
{
    head_t *head = context;
    if (clients_are_idle(head->parts.clients))
        machine_raise(&head->life, CLIENTS_IDLE);
}

static void on_termination(void *head, int number)
{
    head_stop(head, &(failure_t){.kind = FAILURE_INTERRUPT, .signal = number});
}

static void on_daemon_finished(void *context, int status)
{
    const head_t *head = context;
    clients_note_exit(head->parts.clients);
    head->handlers.finished(head->handlers.context);
}

static void create_parts(head_t *head, head_plan_t *plan)
{
    static const clients_handlers_t handlers = {on_stop, on_clients_changed};
    const daemon_parts_t *daemon = daemon_parts(head->daemon);
    head_parts_t *parts = &head->parts;
    *parts = (head_parts_t){.plan = plan,
                            .fleet = daemon->fleet,
                            .loop = daemon->loop,
                            .platform = daemon->platform,
                            .overlay = daemon->overlay,
                            .reducer = daemon->reducer,
                            .bulk = daemon->bulk,
                            .launcher = daemon_launcher(head->daemon),
                            .jobs = jobs_create(daemon->overlay)};
    parts->inventory = inventory_create(plan, parts->overlay, parts->reducer, parts->jobs);
    parts->queue = queue_create(parts->loop, parts->inventory, parts->jobs);
    parts->names = names_create(parts->overlay, parts->jobs);
    parts->clients = clients_create(parts->loop, parts->fleet, &handlers, head);
    notifications_listen(parts);
    FOR_EACH_HOOKS (hooks, head_hooks) {
        if (hooks->from_clients)
            clients_listen(parts->clients, hooks->from_clients, parts);
        if (hooks->from_daemons)
            overlay_listen(parts->overlay, hooks->from_daemons, parts);
    }
}

head_t *head_create(platform_t *platform, head_plan_t *plan, fleet_t *fleet,
                    const head_handlers_t *handlers)
{
    static const bad_hosts_handlers_t bad_hosts_handlers = {
        .tell = on_bad_host, .settled = on_stop, .left_out = on_bad_hosts_left_out};
    static const handler_t messages[] = {{MSG_UP, on_up},
                                         {MSG_PASS_ON, on_pass_on},
                                         {MSG_LOG, on_log},
                                         {MSG_FLEET_FAILURE, on_fleet_failure},
                                         {0}};
    head_t *head = NEW(head_t);
    *head = (head_t){.handlers = *handlers,
                     .life = {.table = life, .owner = head, .state = LAUNCHING},
                     .daemon = daemon_create(platform, fleet, DAEMON_HEAD, NULL,
                                             &(daemon_handlers_t){.terminated = on_termination,
                                                                  .finished = on_daemon_finished,
                                                                  .context = head}),
                     .reminder = watch_timer(platform_loop(platform), remind_of_daemons, head)};
    create_parts(head, plan);
    head->sessions = sessions_create(&head->parts, on_stop, head);
    head->inquiries = inquiries_create(&head->parts);
    head->bad_hosts = bad_hosts_create(&head->parts, &bad_hosts_handlers, head);
    overlay_listen(head->parts.overlay, messages, head);
    if (fleet->params.errmgr_warn_after > 0 && !plan->joiners)
        timer_set(head->reminder, fleet->params.errmgr_warn_after);
    return head;
}

void head_destroy(head_t *head)
{
    clients_destroy(head->parts.clients);
    sessions_destroy(head->sessions);
    inquiries_destroy(head->inquiries);
    bad_hosts_destroy(head->bad_hosts);
    names_destroy(head->parts.names);
    queue_destroy(head->parts.queue);
    inventory_destroy(head->parts.inventory);
    jobs_destroy(head->parts.jobs);
    daemon_destroy(head->daemon);
    watch_destroy(head->reminder);
    for (size_t i = 0; i < NOTICES_REMEMBERED; i++)
        free(head->notices[i]);
    free(head);
}

void head_admit(head_t *head, link_t *link, client_stdio_t stdio)
{
    clients_admit(head->parts.clients, link, stdio);
}
