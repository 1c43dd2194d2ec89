#include "orte/daemon/uplink.h"

#include "opal/util/bounds.h"
#include "opal/util/containers.h"
#include "opal/util/log.h"

/* Each round dials afresh, since TCP's own retries soon come too rarely. */
#define FIRST_PAUSE_SECONDS 0.01
#define LEAST_DIAL_SECONDS 0.1
#define MOST_DIAL_SECONDS 0.75
/* An ancestor may need this long to open its port again. */
#define REOPENING_SECONDS 0.5
/* And this long to reach us by the agent, across a parent that has gone. */
#define LOGIN_SECONDS 3.0
enum { ROUNDS_FOR_ADMISSION = 16 };

typedef struct {
    uplink_t *uplink;
    uint32_t daemon;
    dialer_t *dialer; /* or NULL */
    bool is_port_closed;
} ancestor_t;

/* A link on which an ancestor's answer is awaited. */
typedef struct candidate {
    uplink_t *uplink;
    link_t *link;
    const ancestor_t *ancestor; /* NULL if it was offered */
    unsigned rounds;
    struct candidate *prev, *next;
} candidate_t;

struct uplink {
    platform_t *platform;
    overlay_t *overlay;
    detached_fn *detached;
    void *context;
    enum { ATTACHED, SEARCHING, STOPPED } state;
    ancestor_t *ancestors;
    size_t ancestor_count;
    uint32_t dialled_parent; /* DAEMON_UNKNOWN if the last link came by an agent */
    candidate_t *candidates;
    watch_t *round;
    struct {
        double pause;
        double closed_ports_since; /* 0 unless all are */
        uint32_t deferred_at;      /* the parent's silence at an ancestor's last answer */
        double unheard_until;      /* the parent has said that it hears nothing */
        bool parent_has_closed;
    } search;
};

static neighbours_t *neighbours_of(const uplink_t *uplink)
{
    return overlay_neighbours(uplink->overlay);
}

static link_t *take_link(candidate_t *candidate)
{
    link_t *link = candidate->link;
    DL_DELETE(candidate->uplink->candidates, candidate);
    free(candidate);
    return link;
}

static void end_search(uplink_t *uplink, unsigned state)
{
    uplink->state = state;
    timer_cancel(uplink->round);
    for (size_t i = 0; i < uplink->ancestor_count; i++) {
        ancestor_t *ancestor = &uplink->ancestors[i];
        if (ancestor->dialer)
            platform_cancel_dial(uplink->platform, ancestor->dialer);
        *ancestor = (ancestor_t){uplink, .daemon = ancestor->daemon};
    }
    candidate_t *candidate, *next;
    DL_FOREACH_SAFE (uplink->candidates, candidate, next)
        link_abort(take_link(candidate));
}

void uplink_stop(uplink_t *uplink)
{
    end_search(uplink, STOPPED);
}

static void give_up(uplink_t *uplink, detachment_t detachment, const char *why)
{
    if (uplink->state == STOPPED)
        return;
    uplink_stop(uplink);
    neighbours_drop(neighbours_of(uplink), overlay_parent(uplink->overlay));
    uplink->detached(uplink->context, detachment, why);
}

static void take_refusal(uplink_t *uplink, admission_t admission)
{
    if (admission == ADMISSION_EXPELLED)
        give_up(uplink, DETACHED_ALONE, "it has given this host up");
    else if (admission == ADMISSION_OVER)
        give_up(uplink, DETACHED_FLEET_OVER, "it has ended the job");
    else
        uplink->search.deferred_at =
            neighbours_silence(neighbours_of(uplink), overlay_parent(uplink->overlay));
}

static void note_kind_of_link(uplink_t *uplink)
{
    uint32_t parent = overlay_parent(uplink->overlay);
    const link_t *link = neighbours_link(neighbours_of(uplink), parent);
    uplink->dialled_parent = link && link_was_dialled(link) ? parent : DAEMON_UNKNOWN;
}

static void on_answer(void *context, message_t *answer)
{
    uplink_t *uplink = ((candidate_t *) context)->uplink;
    link_t *link = take_link(context);
    bool is_sound = answer->type == MSG_ADMISSION && answer->source < overlay_self(uplink->overlay);
    if (is_sound && answer->admission == ADMISSION_GRANTED) {
        end_search(uplink, ATTACHED);
        overlay_attach_parent(uplink->overlay, answer->source, link);
        note_kind_of_link(uplink);
        log_verbose("reconnected to %s",
                    fleet_name(overlay_fleet(uplink->overlay), answer->source));
        return;
    }
    link_abort(link);
    if (is_sound)
        take_refusal(uplink, answer->admission);
}

static void on_candidate_closed(void *candidate, const char *why)
{
    link_abort(take_link(candidate));
}

static void add_candidate(uplink_t *uplink, link_t *link, const ancestor_t *ancestor)
{
    static const link_handlers_t handlers = {.message = on_answer, .closed = on_candidate_closed};
    candidate_t *candidate =
        xmemdup(&(candidate_t){uplink, link, .ancestor = ancestor}, sizeof *candidate);
    DL_APPEND(uplink->candidates, candidate);
    link_listen(link, MAX_STRANGER_BYTES, &handlers, candidate);
}

void uplink_offer(uplink_t *uplink, link_t *link)
{
    add_candidate(uplink, link, NULL);
}

static void on_dialed(void *context, const dial_result_t *result)
{
    ancestor_t *ancestor = context;
    ancestor->dialer = NULL;
    ancestor->is_port_closed = !result->link && result->is_port_closed;
    if (result->link)
        add_candidate(ancestor->uplink, result->link, ancestor);
}

/* A firewall that rejects looks like closed ports too, so another sign of death is needed. */
static bool seems_headless(uplink_t *uplink)
{
    bool all_closed = true;
    for (size_t i = 0; i < uplink->ancestor_count; i++)
        all_closed &= uplink->ancestors[i].is_port_closed;
    double now = loop_now(overlay_loop(uplink->overlay)),
           *since = &uplink->search.closed_ports_since;
    *since = !all_closed ? 0 : *since > 0 ? *since : now;
    return all_closed &&
           now - *since >= (uplink->ancestor_count > 1 ? LOGIN_SECONDS : REOPENING_SECONDS) &&
           (uplink->search.parent_has_closed || platform_agent_has_gone(uplink->platform));
}

static void drop_old_candidates(const uplink_t *uplink)
{
    candidate_t *candidate, *next;
    DL_FOREACH_SAFE (uplink->candidates, candidate, next)
        if (++candidate->rounds > ROUNDS_FOR_ADMISSION)
            link_abort(take_link(candidate));
}

static bool is_worth_dialling(const uplink_t *uplink, const ancestor_t *ancestor)
{
    const candidate_t *candidate;
    DL_SEARCH_SCALAR(uplink->candidates, candidate, ancestor, ancestor);
    return !ancestor->dialer && !candidate;
}

static void on_round(void *context)
{
    uplink_t *uplink = context;
    if (!neighbours_is_missing(neighbours_of(uplink), overlay_parent(uplink->overlay)) &&
        loop_now(overlay_loop(uplink->overlay)) >= uplink->search.unheard_until) {
        end_search(uplink, ATTACHED); /* the link that had stalled has come back */
        return;
    }
    if (seems_headless(uplink)) {
        give_up(uplink, DETACHED_FLEET_OVER, "the connection was closed");
        return;
    }
    double seconds =
        MIN(MAX(neighbours_tick_seconds(neighbours_of(uplink)) / 2, LEAST_DIAL_SECONDS),
            MOST_DIAL_SECONDS);
    drop_old_candidates(uplink);
    for (size_t i = 0; i < uplink->ancestor_count; i++) {
        ancestor_t *ancestor = &uplink->ancestors[i];
        if (is_worth_dialling(uplink, ancestor))
            ancestor->dialer =
                platform_dial(uplink->platform, ancestor->daemon, seconds, on_dialed, ancestor);
    }
    uplink->search.pause = MIN(2 * uplink->search.pause, seconds);
    timer_set(uplink->round, uplink->search.pause);
}

static void search(uplink_t *uplink)
{
    if (uplink->state != ATTACHED)
        return;
    uplink->state = SEARCHING;
    uplink->search = (__typeof__(uplink->search)){.pause = FIRST_PAUSE_SECONDS};
    timer_set(uplink->round, 0);
}

/* If TCP has reached the parent and no longer does, the ranks are cut off too. */
bool uplink_wants_offer(const uplink_t *uplink, uint32_t ancestor)
{
    return uplink->state == SEARCHING && ancestor != uplink->dialled_parent;
}

void uplink_note_closed(uplink_t *uplink, link_ending_t ending, const char *why)
{
    if (ending == LINK_DAMAGED)
        give_up(uplink, DETACHED_ALONE, why);
    search(uplink);
    uplink->search.parent_has_closed = ending == LINK_CLOSED;
}

/* A grandparent must first give the parent up, which takes it a timeout of its own. But our
 * children must be released well before a second one, at which it would give them up. */
void uplink_note_missed(uplink_t *uplink)
{
    search(uplink);
    uint32_t allowed = TICKS_PER_TIMEOUT +
                       (overlay_parent(uplink->overlay) == DAEMON_HEAD ? 0 : TICKS_PER_TIMEOUT / 2);
    if (neighbours_silence(neighbours_of(uplink), overlay_parent(uplink->overlay)) >=
        uplink->search.deferred_at + allowed)
        give_up(uplink, DETACHED_ALONE,
                "nothing heard for errmgr_heartbeat_timeout; it is frozen or cut off");
}

void uplink_handle(uplink_t *uplink, const message_t *message)
{
    if (message->type == MSG_ADMISSION) {
        take_refusal(uplink, message->admission);
    } else if (message->type == MSG_UNHEARD) { /* it comes at every tick while that lasts */
        search(uplink);
        uplink->search.unheard_until = loop_now(overlay_loop(uplink->overlay)) +
                                       2 * neighbours_tick_seconds(neighbours_of(uplink));
    } else if (message->lost == overlay_self(uplink->overlay)) {
        take_refusal(uplink, ADMISSION_EXPELLED);
    } else if (message->lost == overlay_parent(uplink->overlay) && uplink->state != STOPPED) {
        neighbours_disconnect(neighbours_of(uplink), message->lost);
        search(uplink);
    }
}

uplink_t *uplink_create(platform_t *platform, overlay_t *overlay, detached_fn *detached,
                        void *context)
{
    uplink_t *uplink = NEW(uplink_t);
    *uplink = (uplink_t){platform, overlay,
                         detached, context,
                         ATTACHED, .round = watch_timer(overlay_loop(overlay), on_round, uplink)};
    for (uint32_t daemon = overlay_self(overlay); daemon != DAEMON_HEAD;) {
        daemon = tree_parent(tree_of(overlay_fleet(overlay)), daemon);
        *APPEND(uplink->ancestors, uplink->ancestor_count) = (ancestor_t){uplink, .daemon = daemon};
    }
    note_kind_of_link(uplink);
    return uplink;
}

void uplink_destroy(uplink_t *uplink)
{
    uplink_stop(uplink);
    watch_destroy(uplink->round);
    free(uplink->ancestors);
    free(uplink);
}
