/* The parent's half of reconnection; uplink.c is the child's, and overlay/timeouts.h has the limits
 * of both.
 *
 * A daemon in trouble becomes a suspect, and the table `life` weighs the evidence against it. An
 * orderly close or an agent's word proves death, since a live daemon only ever resets a link. A
 * reset or a silence proves nothing, so the child has the whole timeout to come back.
 *
 * A parent only reports a loss. The head declares it with MSG_LOST, and only then does the nearest
 * live ancestor adopt the lost daemon's children, as suspects that have yet to make a link. A child
 * that has been reported is refused from then on, so the report cannot turn out to be wrong. */
#include "orte/daemon/downlinks.h"

#include "opal/util/containers.h"
#include "opal/util/machine.h"
#include "opal/util/text.h"
#include "orte/overlay/timeouts.h"

enum {
    TRUSTED = 1 << 0,  /* the link works, though the agent may have ended */
    STALLED = 1 << 1,  /* the link is silent */
    MISSING = 1 << 2,  /* the link was reset, or an adopted child has yet to make one */
    CLOSED = 1 << 3,   /* the link was closed, as when a process ends */
    DEAD = 1 << 4,     /* so an agent has said */
    GIVEN_UP = 1 << 5, /* the head has been told */
    MAY_RETURN = TRUSTED | STALLED | MISSING,
};

enum {
    TICK_MISSED = 1 << 0,
    HEARD_AGAIN = 1 << 1,
    RESET_SEEN = 1 << 2,
    ADOPTED = 1 << 3,
    CLOSE_SEEN = 1 << 4,
    DAMAGE_SEEN = 1 << 5,
    DEATH_REPORTED = 1 << 6,
    GRACE_OVER = 1 << 7,
    TIME_UP = 1 << 8,
};

/* Lasts until the daemon is admitted again, or declared lost. */
typedef struct {
    downlinks_t *all;
    uint32_t daemon;
    machine_t life;
    char *link_says, *agent_says; /* about the cause; either may be NULL */
    watch_t *grace;
    UT_hash_handle hh;
} suspect_t;

struct downlinks {
    overlay_t *overlay;
    neighbours_t *neighbours;
    callback_fn *changed;
    void *context;
    launcher_t *launcher;
    enum { SERVING, DISMISSING, RELEASED } state;
    suspect_t *suspects;
    state_query_t *suspension_query; /* NULL except at a head whose daemons a scheduler started */
    bool was_suspended;              /* by its last answer */
};

static uint32_t *list_children(const downlinks_t *all, size_t *count)
{
    return neighbours_below(all->neighbours, overlay_self(all->overlay), count);
}

static bool is_lost(const downlinks_t *all, uint32_t daemon)
{
    return membership_is_lost(overlay_membership(all->overlay), daemon);
}

static suspect_t *find(const downlinks_t *all, uint32_t daemon)
{
    suspect_t *suspect;
    HASH_FIND(hh, all->suspects, &daemon, sizeof daemon, suspect);
    return suspect;
}

static void suspect_destroy(suspect_t *suspect)
{
    watch_destroy(suspect->grace);
    free(suspect->link_says);
    free(suspect->agent_says);
    free(suspect);
}

static void forget(downlinks_t *all, uint32_t daemon)
{
    launcher_stop_expecting(all->launcher, daemon);
    suspect_t *suspect = find(all, daemon);
    if (!suspect)
        return;
    HASH_DEL(all->suspects, suspect);
    suspect_destroy(suspect);
}

static void send_rejoin_reply(const downlinks_t *all, uint32_t daemon, link_t *link,
                              rejoin_reply_t rejoin_reply)
{
    link_send(link, &(message_t){.type = MSG_REJOIN_REPLY,
                                 .source = overlay_self(all->overlay),
                                 .destination = daemon,
                                 .rejoin_reply = rejoin_reply});
}

static void drop(downlinks_t *all, uint32_t daemon)
{
    neighbours_drop(all->neighbours, daemon);
    all->changed(all->context);
}

static void expel(downlinks_t *all, uint32_t daemon)
{
    send_rejoin_reply(all, daemon, neighbours_link(all->neighbours, daemon), REJOIN_EXPELLED);
    launcher_abandon(all->launcher, daemon);
    drop(all, daemon);
}

static void report_loss(const suspect_t *suspect, const char *why)
{
    timer_cancel(suspect->grace);
    overlay_report_failure(
        suspect->all->overlay,
        (failure_t){.kind = FAILURE_HOST_LOST, .host = suspect->daemon, .detail = why});
    expel(suspect->all, suspect->daemon);
}

static void report_death(void *context)
{
    const suspect_t *suspect = context;
    report_loss(suspect, suspect->agent_says ? suspect->agent_says : suspect->link_says);
}

static void report_damage(void *context)
{
    const suspect_t *suspect = context;
    report_loss(suspect, suspect->link_says);
}

static void report_silence(void *context)
{
    const suspect_t *suspect = context;
    const char *sign = suspect->agent_says ? suspect->agent_says : suspect->link_says;
    char *why =
        xasprintf("%s%snothing heard for %g s (errmgr_heartbeat_timeout); it is frozen or cut off",
                  sign ? sign : "", sign ? ", and " : "",
                  neighbours_tick_seconds(suspect->all->neighbours) * TICKS_PER_TIMEOUT);
    report_loss(suspect, why);
    free(why);
}

static void start_grace(void *context)
{
    const suspect_t *suspect = context;
    launcher_expect_return(suspect->all->launcher, suspect->daemon);
    timer_set(suspect->grace, GRACE_SECONDS);
}

/* A dead child's link may still hold its last messages. Once the link has ended, nothing is left to
 * wait for. */
static void drain_link(void *context)
{
    const suspect_t *suspect = context;
    const neighbours_t *neighbours = suspect->all->neighbours;
    start_grace(context);
    if (neighbours_has(neighbours, suspect->daemon) &&
        !neighbours_link(neighbours, suspect->daemon))
        timer_set(suspect->grace, 0);
}

/* A child that has dialled before dials again, but may not know that it must: after an outage, TCP
 * can take many seconds longer to recover in one direction. Any other child needs a new login. */
static void prompt_child(void *context)
{
    const suspect_t *suspect = context;
    const downlinks_t *all = suspect->all;
    link_t *link = neighbours_link(all->neighbours, suspect->daemon);
    link_send(link, &(message_t){.type = MSG_UNHEARD,
                                 .source = overlay_self(all->overlay),
                                 .destination = suspect->daemon});
    launcher_expect_return(all->launcher, suspect->daemon);
    if (!link || !link_was_dialled(link))
        launcher_reconnect(all->launcher, suspect->daemon);
}

static void stop_expecting(void *context)
{
    const suspect_t *suspect = context;
    launcher_stop_expecting(suspect->all->launcher, suspect->daemon);
}

/* clang-format off */
static const transition_t life[] = {
    {TRUSTED | STALLED,   TICK_MISSED,                       prompt_child,   STALLED},
    {STALLED,             HEARD_AGAIN,                       stop_expecting, TRUSTED},
    {TRUSTED | STALLED,   RESET_SEEN | ADOPTED,              start_grace,    MISSING},
    {MISSING,             GRACE_OVER | TICK_MISSED,          prompt_child,   MISSING},
    {MAY_RETURN,          CLOSE_SEEN,                        start_grace,    CLOSED},
    {MAY_RETURN | CLOSED, DEATH_REPORTED,                    drain_link,     DEAD},
    {DEAD,                RESET_SEEN | ADOPTED | CLOSE_SEEN, drain_link,     DEAD},
    {CLOSED | DEAD,       GRACE_OVER,                        report_death,   GIVEN_UP},
    {~GIVEN_UP,           DAMAGE_SEEN,                       report_damage,  GIVEN_UP},
    {~GIVEN_UP,           TIME_UP,                           report_silence, GIVEN_UP},
    {0},
};
/* clang-format on */

static void on_grace_over(void *suspect)
{
    machine_raise(&((suspect_t *) suspect)->life, GRACE_OVER);
}

static suspect_t *find_or_add(downlinks_t *all, uint32_t daemon)
{
    suspect_t *suspect = find(all, daemon);
    if (!suspect) {
        suspect = NEW(suspect_t);
        *suspect =
            (suspect_t){.all = all,
                        .daemon = daemon,
                        .life = {.table = life, .owner = suspect, .state = TRUSTED},
                        .grace = watch_timer(overlay_loop(all->overlay), on_grace_over, suspect)};
        HASH_ADD(hh, all->suspects, daemon, sizeof daemon, suspect);
    }
    return suspect;
}

static bool is_given_up(const downlinks_t *all, uint32_t daemon)
{
    const suspect_t *suspect = find(all, daemon);
    return is_lost(all, daemon) || (suspect && machine_is_in(&suspect->life, GIVEN_UP));
}

static bool is_overdue(const downlinks_t *all, uint32_t child)
{
    return neighbours_silence(all->neighbours, child) >= TICKS_PER_TIMEOUT;
}

void downlinks_note_closed(downlinks_t *all, uint32_t child, link_ending_t ending, const char *why)
{
    static const unsigned events[] = {
        [LINK_CLOSED] = CLOSE_SEEN, [LINK_BROKEN] = RESET_SEEN, [LINK_DAMAGED] = DAMAGE_SEEN};
    if (all->state != SERVING) {
        drop(all, child);
        return;
    }
    suspect_t *suspect = find_or_add(all, child);
    replace_text(&suspect->link_says, why);
    machine_raise(&suspect->life, events[ending]);
}

/* A scheduler calls a job running before it has woken the job's processes, so the first answer
 * after a suspension excuses their silence too. */
static void on_suspension_answer(void *context, allocation_state_t allocation)
{
    downlinks_t *all = context;
    bool is_suspended = allocation.state == ALLOCATION_SUSPENDED;
    if (is_suspended || all->was_suspended)
        neighbours_forgive(all->neighbours);
    all->was_suspended = is_suspended;
    size_t count;
    uint32_t *children = list_children(all, &count);
    for (size_t i = 0; i < count && all->state == SERVING; i++)
        if (is_overdue(all, children[i]))
            machine_raise(&find_or_add(all, children[i])->life, TIME_UP);
    free(children);
}

void downlinks_note_missed(downlinks_t *all, uint32_t child)
{
    if (all->state != SERVING) {
        if (is_overdue(all, child))
            drop(all, child);
    } else if (!is_overdue(all, child)) {
        machine_raise(&find_or_add(all, child)->life, TICK_MISSED);
    } else if (!all->suspension_query) {
        machine_raise(&find_or_add(all, child)->life, TIME_UP);
    } else if (!state_query_is_pending(all->suspension_query)) {
        state_query_request(all->suspension_query, 0);
    }
}

void downlinks_note_back(downlinks_t *all, uint32_t child)
{
    suspect_t *suspect = find(all, child);
    if (suspect)
        machine_raise(&suspect->life, HEARD_AGAIN);
}

/* Adopts the children of the lost daemon, if this is their nearest ancestor that is left. */
static void on_lost(void *context, message_t *message)
{
    downlinks_t *all = context;
    uint32_t daemon = message->lost;
    if (daemon <= overlay_self(all->overlay) || all->state != SERVING)
        return;
    const membership_t *membership = overlay_membership(all->overlay);
    size_t count;
    uint32_t *orphans = membership_children(membership, daemon, &count);
    for (size_t i = 0; i < count; i++) {
        if (membership_parent(membership, orphans[i]) != overlay_self(all->overlay) ||
            neighbours_has(all->neighbours, orphans[i]) || is_given_up(all, orphans[i]))
            continue;
        neighbours_expect(all->neighbours, orphans[i]);
        machine_raise(&find_or_add(all, orphans[i])->life, ADOPTED);
    }
    free(orphans);
    expel(all, daemon);
    forget(all, daemon);
}

/* What the launcher calls */

static rejoin_reply_t decide_rejoin_reply(const downlinks_t *all, uint32_t daemon)
{
    if (is_given_up(all, daemon))
        return REJOIN_EXPELLED;
    if (all->state == DISMISSING)
        return REJOIN_OVER;
    return neighbours_has(all->neighbours, daemon) ? REJOIN_GRANTED : REJOIN_DEFERRED;
}

static void on_reconnected(void *context, uint32_t daemon, link_t *link)
{
    downlinks_t *all = context;
    rejoin_reply_t rejoin_reply = decide_rejoin_reply(all, daemon);
    send_rejoin_reply(all, daemon, link, rejoin_reply);
    if (rejoin_reply == REJOIN_GRANTED) {
        forget(all, daemon);
        overlay_attach_child(all->overlay, daemon, link);
    } else {
        link_destroy(link);
    }
}

static void on_news(void *context, uint32_t daemon, bool is_dead, const char *words)
{
    downlinks_t *all = context;
    if (all->state != SERVING || is_lost(all, daemon))
        return;
    suspect_t *suspect = find_or_add(all, daemon);
    if (!machine_is_in(&suspect->life, DEAD))
        replace_text(&suspect->agent_says, words);
    if (is_dead)
        machine_raise(&suspect->life, DEATH_REPORTED);
}

static void on_arrived(void *context, uint32_t child, link_t *link)
{
    overlay_t *overlay = ((downlinks_t *) context)->overlay;
    if (child < fleet_launch_size(overlay_fleet(overlay)))
        overlay_attach_child(overlay, child, link);
    else
        overlay_admit(overlay, child, link);
}

static void on_starts_short(void *context)
{
    overlay_note_vacancies(((downlinks_t *) context)->overlay);
}

static void on_launch_failed(void *context, const failure_t *failure)
{
    overlay_report_failure(((downlinks_t *) context)->overlay, *failure);
}

static void on_bootstrap(void *context, span_t bootstrap)
{
    overlay_tell_head(((downlinks_t *) context)->overlay,
                      &(message_t){.type = MSG_PASS_ON, .data = bootstrap});
}

static void on_agent_exited(void *context)
{
    const downlinks_t *all = context;
    all->changed(all->context);
}

/* Exiting */

static void drop_children(downlinks_t *all, bool with_links)
{
    size_t count;
    uint32_t *children = list_children(all, &count);
    for (size_t i = 0; i < count; i++)
        if (with_links || !neighbours_link(all->neighbours, children[i]))
            drop(all, children[i]);
    free(children);
}

static void stop_serving(downlinks_t *all, unsigned state)
{
    all->state = state;
    for (const suspect_t *suspect = all->suspects; suspect; suspect = suspect->hh.next)
        timer_cancel(suspect->grace);
    drop_children(all, state == RELEASED);
    launcher_stop(all->launcher, false);
}

void downlinks_dismiss(downlinks_t *all)
{
    if (all->state == SERVING)
        stop_serving(all, DISMISSING);
}

void downlinks_release(downlinks_t *all)
{
    stop_serving(all, RELEASED);
}

void downlinks_force(downlinks_t *all)
{
    drop_children(all, true);
    if (all->state != RELEASED)
        launcher_stop(all->launcher, true);
}

bool downlinks_are_gone(const downlinks_t *all)
{
    size_t count;
    free(list_children(all, &count));
    return all->state == RELEASED || (count == 0 && !launcher_has_agents(all->launcher));
}

downlinks_t *downlinks_create(platform_t *platform, overlay_t *overlay, callback_fn *changed,
                              void *context)
{
    static const launcher_handlers_t handlers = {.arrived = on_arrived,
                                                 .reconnected = on_reconnected,
                                                 .failed = on_launch_failed,
                                                 .starts_short = on_starts_short,
                                                 .relay_bootstrap = on_bootstrap,
                                                 .news = on_news,
                                                 .agent_exited = on_agent_exited};
    static const handler_t messages[] = {{MSG_LOST, on_lost}, {0}};
    downlinks_t *all = NEW(downlinks_t);
    *all = (downlinks_t){.overlay = overlay,
                         .neighbours = overlay_neighbours(overlay),
                         .changed = changed,
                         .context = context,
                         .launcher = platform_launch_children(platform, &handlers, all)};
    overlay_listen(overlay, messages, all);
    /* A head outside the scheduler's job keeps ticking while the job is suspended, so it asks the
     * scheduler before it holds a silence against a child. */
    const scheduler_t *scheduler = platform_scheduler(platform);
    if (scheduler && overlay_fleet(overlay)->daemons.are_tasks &&
        overlay_self(overlay) == DAEMON_HEAD)
        all->suspension_query =
            state_query_create(overlay_loop(overlay), scheduler, on_suspension_answer, all);
    return all;
}

void downlinks_destroy(downlinks_t *all)
{
    HASH_DESTROY(all->suspects, suspect_destroy);
    state_query_destroy(all->suspension_query);
    free(all);
}

launcher_t *downlinks_launcher(const downlinks_t *all)
{
    return all->launcher;
}
