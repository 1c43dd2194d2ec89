/* The head's own life: its daemons coming and going, the messages that they send, and its exit. */
#include <signal.h>
#include <unistd.h>

#include "opal/mca/params.h"
#include "opal/util/log.h"
#include "opal/util/text.h"
#include "orte/head/roll.h"
#include "orte/head/state.h"
#include "orte/oob/tickets.h"

void head_reply(head_t *head, uint32_t daemon, uint32_t ticket, reply_t status, packer_t *data)
{
    bytes_t *bytes = data ? packer_finish(data) : NULL;
    packer_t message = reply_message(ticket, status, span_of(bytes));
    router_send(head->router, daemon, &message);
    bytes_unref(bytes);
}

static void tell_everyone(void *context, const char *line)
{
    const head_t *head = context;
    for (session_t *session = head->sessions; session && !head->exiting; session = session->next)
        if (session->state == ACTIVE || session->state == AWAITING_DAEMONS ||
            session->id == head->owner)
            session_tell(session, "%s", line);
}

/* A thousand hosts with the same complaint are one complaint. */
static void take_notice(head_t *head, uint32_t daemon, const char *text)
{
    for (size_t i = 0; i < NOTICES_REMEMBERED && !log_is_verbose(); i++)
        if (head->notices[i] && same_text(head->notices[i], text))
            return;
    replace_text(&head->notices[head->notice_count++ % NOTICES_REMEMBERED], text);
    log_notice("%s: %s", fleet_name(&head->fleet, daemon), text);
}

char *head_describe_coming(const head_t *head)
{
    uint32_t *late = NULL;
    size_t count = 0;
    for (uint32_t daemon = 1; daemon < head->fleet.tree.size; daemon++)
        if (head->hosts[daemon].state == HOST_COMING &&
            head->hosts[tree_parent(head->fleet.tree, daemon)].state == HOST_UP)
            *APPEND(late, count) = daemon;
    char *hosts = count == 0            ? NULL
                  : head->plan->joiners ? xstrdup("the hosts that are to join")
                                        : fleet_describe(&head->fleet, late, count);
    free(late);
    return hosts;
}

static void remind_of_daemons(void *context)
{
    char *hosts = head_describe_coming(context);
    if (hosts)
        log_notice("after %g s, still waiting for a daemon to start on %s",
                   param_seconds("errmgr_warn_after"), hosts);
    free(hosts);
}

static void enrol_joiners(head_t *head)
{
    for (uint32_t daemon = 1; daemon <= head->plan->joiners; daemon++) {
        head->hosts[daemon].entry = hosts_add(
            &head->plan->pool.hosts, &(host_entry_t){.name = head->fleet.hosts[daemon].name});
        head->fill_order[daemon - 1] = daemon;
    }
}

static void take_up(head_t *head, uint32_t daemon)
{
    if (head->hosts[daemon].state != HOST_COMING)
        return;
    head->hosts[daemon].state = HOST_UP;
    launcher_note_up(daemon_launcher(head->daemon), daemon);
    if (--head->coming > 0)
        return;
    head->all_up = (milestone_t){loop_now(), daemon};
    timer_cancel(head->reminder);
    enrol_joiners(head);
    log_verbose("%u daemon%s up; collectives use %s", head->fleet.tree.size,
                head->fleet.tree.size == 1 ? " is" : "s are", head->fleet.grpcomm);
    watch_trigger(head->scheduler);
    for (session_t *session = head->sessions; session; session = session->next)
        if (session->state == AWAITING_DAEMONS)
            session_finish(session, 0, "");
}

void head_exit_if_idle(head_t *head)
{
    for (const session_t *session = head->sessions; session; session = session->next)
        if (session->state == ACTIVE ||
            (session->state == CONNECTED && session->id == head->owner && session->link))
            return;
    if (head->stopping && !head->exiting) {
        head->exiting = true;
        reception_close(head->reception);
        daemon_shut_down(head->daemon, 0);
    }
}

void head_stop(head_t *head, const problem_t *why)
{
    if (!head->stopping)
        head->failure = *why;
    head->stopping = true;
    for (session_t *session = head->sessions; session; session = session->next) {
        if (session->state == ACTIVE && session->how.manner != END_BY_SCHEDULER) {
            session_abort(session, why);
        } else if (session->state == AWAITING_DAEMONS) {
            session_tell(session, "%s", why->text);
            session_finish(session, why->status, "");
        }
    }
    head_exit_if_idle(head);
}

void head_end_by_scheduler(head_t *head, double grace)
{
    for (session_t *session = head->sessions; session; session = session->next)
        if (session->state == ACTIVE)
            session_end_by_scheduler(session, grace);
    problem_t why = verdict_of_scheduler(head);
    head_stop(head, &why);
}

static void on_allocation_state(void *context, allocation_state_t allocation)
{
    head_t *head = context;
    if (allocation.state == ALLOCATION_ENDING)
        head_end_by_scheduler(head, allocation.grace);
    for (session_t *session = head->sessions; session; session = session->next)
        session_review_soon(session);
}

static void take_scheduler_signal(head_t *head, int number)
{
    for (session_t *session = head->sessions; session; session = session->next)
        session_note_warning(session, number);
    head->scheduler_sent_term |= number == SIGTERM;
    if (number == SIGTERM && head->query && !head->stopping)
        state_query_request(head->query, 0);
}

/* The scheduler's SIGKILL takes the daemons with the ranks. */
static void explain_loss(const head_job_t *job, uint32_t daemon)
{
    session_t *session = job->session;
    const scheduler_t *scheduler = session->head->batch_system;
    if (job->hosts[daemon].busy && session->how.manner == END_BY_SCHEDULER &&
        !session->named_slow_hosts &&
        loop_now() - session->ending_since > session->how.scheduler_grace / 2) {
        session_tell(
            session,
            "%s has killed the ranks that had not ended, first on %s; its %s allows them %g s",
            scheduler->title, fleet_name(&session->head->fleet, daemon), scheduler->grace_setting,
            session->how.scheduler_grace);
        session->named_slow_hosts = true;
    }
}

static void lose_host(head_t *head, uint32_t daemon, const problem_t *why)
{
    head->hosts[daemon].state = HOST_LOST;
    head_job_t *job, *next;
    HASH_ITER (hh, head->jobs, job, next) {
        if (job->hosts[daemon].busy || !head->plan->dvm_name)
            session_fail(job->session, FAILURE_OTHER, why);
        explain_loss(job, daemon);
        job_write_off_host(job, daemon);
    }
    rolls_excuse(head, daemon);
}

/* Only the daemon at the top is blamed: those below it are merely out of reach. */
static void take_lost(head_t *head, unpacker_t *in)
{
    uint32_t top = unpack_u32(in);
    problem_t why;
    int status = (int) unpack_u32(in);
    problem_set(&why, status, "%s", unpack_text(in));
    tree_t tree = head->fleet.tree;
    if (top == DAEMON_UNKNOWN && head->plan->dvm_name && head->coming == 0)
        return; /* the others are to go on, and its parent will say which it was */
    if (top >= tree.size || head->coming > 0 || (!head->jobs && !head->plan->dvm_name))
        head_stop(head, &why);
    if (top >= tree.size || head->exiting)
        return;
    for (uint32_t daemon = top; daemon < tree.size; daemon++)
        if (tree_contains(tree, top, daemon) && head->hosts[daemon].state != HOST_LOST)
            lose_host(head, daemon, &why);
    packer_t message = message_begin(MSG_GONE);
    pack_u32(&message, top);
    router_send(head->router, DAEMON_ALL, &message);
    for (order_t *order = head->orders; order; order = order->next)
        order->vetted = false;
    watch_trigger(head->scheduler);
}

static void on_message(void *context, message_t *message)
{
    head_t *head = context;
    switch (message->type) {
    case MSG_UP:
        take_up(head, message->source);
        break;
    case MSG_LOST:
        take_lost(head, &message->body);
        break;
    case MSG_NOTICE:
        take_notice(head, message->source, unpack_text(&message->body));
        break;
    case MSG_SIGNALLED:
        take_scheduler_signal(head, (int) unpack_below(&message->body, NSIG));
        break;
    case MSG_SURVEYED:
        inventory_take_survey(head, &message->body);
        break;
    case MSG_ROLL_ANSWER:
        rolls_take_answer(head, message->source, &message->body);
        break;
    case MSG_SPAWN:
        spawn_take_request(head, message->source, &message->body);
        break;
    case MSG_PUBLISH:
    case MSG_LOOKUP:
    case MSG_UNPUBLISH:
        names_take_message(head, message);
        break;
    case MSG_STATUS:
        status_send_to_daemon(head, message->source, &message->body);
        break;
    default:
        job_take_message(head, message);
    }
}

static void on_finished(void *context, int status)
{
    const head_t *head = context;
    for (session_t *session = head->sessions; session; session = session->next) {
        if (session->state == AWAITING_EXIT)
            session_finish(session, 0, "");
        link_flush(session->link);
    }
    loop_stop();
}

static void on_termination(void *context, int number)
{
    problem_t why = verdict_of_signal(number);
    head_stop(context, &why);
}

/* Checked after we listen, so that two heads that start together cannot both miss the other. */
static void insist_on_name(head_t *head, const char *label)
{
    char *prefix = xasprintf("%s/", label);
    strv_t sockets = rendezvous_find(prefix);
    size_t ours = 0;
    for (size_t i = 0; i < sockets.count; i++) {
        int fd = rendezvous_connect(sockets.items[i]);
        ours += fd >= 0;
        fd_close(&fd);
    }
    strv_clear(&sockets);
    free(prefix);
    problem_t problem;
    problem_set(
        &problem, STATUS_REFUSED,
        "standing daemons named \"%s\" are running already; stop them, or choose another --name",
        head->plan->dvm_name);
    if (ours > 1)
        head_stop(head, &problem);
}

void head_run(head_t *head, int client)
{
    head->env = daemon_prepare_process();
    head->daemon = daemon_create(&head->fleet, DAEMON_HEAD, NULL, &head->env,
                                 &(daemon_hooks_t){on_message, on_termination, on_finished, head});
    head->router = daemon_router(head->daemon);
    head->scheduler = watch_timer(schedule, head);
    head->reminder = watch_timer(remind_of_daemons, head);
    head->coming = head->fleet.tree.size;
    if ((head->batch_system = scheduler_named(head->fleet.scheduler)))
        head->query = state_query_create(head->batch_system, on_allocation_state, head);

    char *label = head->plan->dvm_name ? xasprintf("dvm/%s", head->plan->dvm_name) : xstrdup("job");
    head->reception = reception_open(label, &head->fleet.id, session_admit, head);
    int fds[RENDEZVOUS_FDS];
    if (!rendezvous_receive_stdio(client, fds))
        exit(STATUS_RUNTIME);
    session_admit(head, link_create(client), fds);
    head->owner = head->last_session;
    log_set_sink(tell_everyone, head);

    if (param_seconds("errmgr_warn_after") > 0 && !head->plan->joiners)
        timer_set(head->reminder, param_seconds("errmgr_warn_after"));
    if (head->plan->dvm_name)
        insist_on_name(head, label);
    free(label);
    take_up(head, DAEMON_HEAD);
    loop_run();
    daemon_exit_process(0);
}
