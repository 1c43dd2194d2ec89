#include "orte/daemon/downlinks.h"

#include "opal/util/containers.h"
#include "opal/util/text.h"

/* For a child that lives to dial again, and for its agent to say why one has died. */
#define GRACE_SECONDS 0.25

/* What is known of a daemon that may be in trouble. */
typedef struct {
    downlinks_t *all;
    uint32_t daemon;
    enum {
        REPORTED_ON, /* by its agent, which may have ended for reasons of its own */
        MISSING,     /* its link is broken, or it is yet to make one */
        CLOSED,      /* its link is, as when a process ends */
        DEAD,
        GIVEN_UP, /* the head has been told */
    } state;
    char *why, *agent_says;
    watch_t *timer;
    UT_hash_handle hh;
} absence_t;

struct downlinks {
    overlay_t *overlay;
    neighbours_t *neighbours;
    callback_fn *changed;
    void *context;
    launcher_t *launcher;
    enum { SERVING, DISMISSING, RELEASED } state;
    absence_t *absences;
    state_query_t *suspension_query; /* NULL unless the head may outlast a suspension */
};

static uint32_t *list_children(const downlinks_t *all, size_t *count)
{
    return neighbours_below(all->neighbours, overlay_self(all->overlay), count);
}

static bool is_lost(const downlinks_t *all, uint32_t daemon)
{
    return membership_is_lost(overlay_membership(all->overlay), daemon);
}

static absence_t *find(const downlinks_t *all, uint32_t daemon)
{
    absence_t *absence;
    HASH_FIND(hh, all->absences, &daemon, sizeof daemon, absence);
    return absence;
}

static void absence_destroy(absence_t *absence)
{
    watch_destroy(absence->timer);
    free(absence->why);
    free(absence->agent_says);
    free(absence);
}

static void forget(downlinks_t *all, uint32_t daemon)
{
    launcher_stop_expecting(all->launcher, daemon);
    absence_t *absence = find(all, daemon);
    if (!absence)
        return;
    HASH_DEL(all->absences, absence);
    absence_destroy(absence);
}

static void send_admission(const downlinks_t *all, uint32_t daemon, link_t *link,
                           admission_t admission)
{
    link_send(link, &(message_t){MSG_ADMISSION, .source = overlay_self(all->overlay),
                                 .destination = daemon, .admission = admission});
}

static void drop(downlinks_t *all, uint32_t daemon)
{
    neighbours_drop(all->neighbours, daemon);
    all->changed(all->context);
}

static void expel(downlinks_t *all, uint32_t daemon)
{
    send_admission(all, daemon, neighbours_link(all->neighbours, daemon), ADMISSION_EXPELLED);
    launcher_abandon(all->launcher, daemon);
    drop(all, daemon);
}

static void give_up(absence_t *absence, const char *why)
{
    absence->state = GIVEN_UP;
    timer_cancel(absence->timer);
    overlay_report_failure(absence->all->overlay,
                           (failure_t){FAILURE_HOST_LOST, .host = absence->daemon, .detail = why});
    expel(absence->all, absence->daemon);
}

static void on_grace_over(void *context)
{
    absence_t *absence = context;
    if (absence->state == MISSING)
        launcher_reconnect(absence->all->launcher, absence->daemon);
    else
        give_up(absence, absence->agent_says ? absence->agent_says : absence->why);
}

/* Its state only ever gets worse. */
static absence_t *note(downlinks_t *all, uint32_t daemon, unsigned state)
{
    absence_t *absence = find(all, daemon);
    if (!absence) {
        absence = NEW(absence_t);
        *absence = (absence_t){
            all, daemon, .timer = watch_timer(overlay_loop(all->overlay), on_grace_over, absence)};
        HASH_ADD(hh, all->absences, daemon, sizeof daemon, absence);
    }
    if (state > absence->state) {
        absence->state = state;
        launcher_expect_return(all->launcher, daemon);
    }
    return absence;
}

/* A link that is still there may hold its last words. */
static void review(absence_t *absence)
{
    const neighbours_t *neighbours = absence->all->neighbours;
    bool is_unlinked = neighbours_has(neighbours, absence->daemon) &&
                       !neighbours_link(neighbours, absence->daemon);
    if (absence->state == DEAD && is_unlinked)
        timer_set(absence->timer, 0);
    else if (absence->state != REPORTED_ON && absence->state != GIVEN_UP &&
             !timer_is_set(absence->timer))
        timer_set(absence->timer, GRACE_SECONDS);
}

void downlinks_note_closed(downlinks_t *all, uint32_t child, link_ending_t ending, const char *why)
{
    if (all->state != SERVING) {
        drop(all, child);
        return;
    }
    absence_t *absence = note(all, child, ending == LINK_BROKEN ? MISSING : CLOSED);
    replace_text(&absence->why, why);
    if (ending == LINK_DAMAGED)
        give_up(absence, why);
    review(absence);
}

static void give_up_if_silent(downlinks_t *all, uint32_t child)
{
    if (neighbours_silence(all->neighbours, child) < TICKS_PER_TIMEOUT)
        return;
    absence_t *absence = note(all, child, MISSING);
    const char *sign = absence->agent_says ? absence->agent_says : absence->why;
    char *why =
        xasprintf("%s%snothing heard for %g s (errmgr_heartbeat_timeout); it is frozen or cut off",
                  sign ? sign : "", sign ? ", and " : "",
                  neighbours_tick_seconds(all->neighbours) * TICKS_PER_TIMEOUT);
    give_up(absence, why);
    free(why);
}

static void on_suspension_answer(void *context, allocation_state_t allocation)
{
    downlinks_t *all = context;
    if (allocation.state == ALLOCATION_SUSPENDED)
        neighbours_forgive(all->neighbours);
    size_t count;
    uint32_t *children = list_children(all, &count);
    for (size_t i = 0; i < count && all->state == SERVING; i++)
        give_up_if_silent(all, children[i]);
    free(children);
}

/* A child whose TCP link has only stalled is not dead, and dials by itself. It may not know
 * that it must: after an outage, TCP can take many seconds longer in one direction. */
static void prompt_reconnect(const downlinks_t *all, uint32_t child)
{
    link_t *link = neighbours_link(all->neighbours, child);
    link_send(link, &(message_t){MSG_UNHEARD, .source = overlay_self(all->overlay),
                                 .destination = child});
    launcher_expect_return(all->launcher, child);
    if (!link || !link_was_dialled(link))
        launcher_reconnect(all->launcher, child);
}

void downlinks_note_missed(downlinks_t *all, uint32_t child)
{
    bool is_overdue = neighbours_silence(all->neighbours, child) >= TICKS_PER_TIMEOUT;
    if (all->state != SERVING) {
        if (is_overdue)
            drop(all, child);
    } else if (!is_overdue) {
        prompt_reconnect(all, child);
    } else if (!all->suspension_query) {
        give_up_if_silent(all, child);
    } else if (!state_query_is_pending(all->suspension_query)) {
        state_query_request(all->suspension_query, 0);
    }
}

void downlinks_note_back(downlinks_t *all, uint32_t child)
{
    launcher_stop_expecting(all->launcher, child);
}

void downlinks_note_lost(downlinks_t *all, uint32_t daemon)
{
    if (daemon <= overlay_self(all->overlay) || all->state != SERVING)
        return;
    const membership_t *membership = overlay_membership(all->overlay);
    size_t count;
    uint32_t *orphans = membership_children(membership, daemon, &count);
    for (size_t i = 0; i < count; i++) {
        const absence_t *known = find(all, orphans[i]);
        if (membership_parent(membership, orphans[i]) != overlay_self(all->overlay) ||
            neighbours_has(all->neighbours, orphans[i]) || (known && known->state == GIVEN_UP))
            continue;
        neighbours_expect(all->neighbours, orphans[i]);
        review(note(all, orphans[i], MISSING));
    }
    free(orphans);
    expel(all, daemon);
    forget(all, daemon);
}

/* What the launcher calls */

static admission_t decide_admission(const downlinks_t *all, uint32_t daemon)
{
    const absence_t *absence = find(all, daemon);
    if (is_lost(all, daemon) || (absence && absence->state == GIVEN_UP))
        return ADMISSION_EXPELLED;
    if (all->state == DISMISSING)
        return ADMISSION_OVER;
    return neighbours_has(all->neighbours, daemon) ? ADMISSION_GRANTED : ADMISSION_DEFERRED;
}

static void on_reconnected(void *context, uint32_t daemon, link_t *link)
{
    downlinks_t *all = context;
    admission_t admission = decide_admission(all, daemon);
    send_admission(all, daemon, link, admission);
    if (admission == ADMISSION_GRANTED) {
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
    const absence_t *known = find(all, daemon);
    if (known && known->state >= DEAD)
        return;
    absence_t *absence = note(all, daemon, is_dead ? DEAD : REPORTED_ON);
    replace_text(&absence->agent_says, words);
    review(absence);
}

static void on_arrived(void *context, uint32_t child, link_t *link)
{
    overlay_attach_child(((downlinks_t *) context)->overlay, child, link);
}

static void on_launch_failed(void *context, const failure_t *failure)
{
    overlay_report_failure(((downlinks_t *) context)->overlay, *failure);
}

static void on_invitation(void *context, span_t invitation)
{
    overlay_tell_head(((downlinks_t *) context)->overlay,
                      &(message_t){MSG_INVITE, .data = invitation});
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
    for (const absence_t *absence = all->absences; absence; absence = absence->hh.next)
        timer_cancel(absence->timer);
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
    static const launcher_handlers_t handlers = {on_arrived,    on_reconnected, on_launch_failed,
                                                 on_invitation, on_news,        on_agent_exited};
    downlinks_t *all = NEW(downlinks_t);
    *all = (downlinks_t){overlay, overlay_neighbours(overlay), changed, context,
                         .launcher = platform_launch_children(platform, &handlers, all)};
    /* The head may be outside the job, and then goes on running while the job is suspended. */
    const scheduler_t *scheduler = platform_scheduler(platform);
    if (scheduler && overlay_fleet(overlay)->style == PLM_CENTRAL &&
        overlay_self(overlay) == DAEMON_HEAD)
        all->suspension_query =
            state_query_create(overlay_loop(overlay), scheduler, on_suspension_answer, all);
    return all;
}

void downlinks_destroy(downlinks_t *all)
{
    HASH_DESTROY(all->absences, absence_destroy);
    state_query_destroy(all->suspension_query);
    free(all);
}

launcher_t *downlinks_launcher(const downlinks_t *all)
{
    return all->launcher;
}
