/* The child's half of reconnection; downlinks.c is the parent's, and overlay/timeouts.h has the
 * limits of both.
 *
 * While its parent is missing, the daemon dials every ancestor in rounds, and accepts links that an
 * ancestor makes through the launch agent. Each new link is a candidate until the ancestor answers.
 *
 * The child never chooses its parent. Only the nearest ancestor that the head has not declared lost
 * takes it back, and all daemons learn of losses in one order, so the links always form a tree.
 * A stalled link is kept during the search, as it may recover. A link that is not wanted is reset,
 * never closed, because an ancestor takes an orderly close for this daemon's death. */
#include "orte/daemon/uplink.h"

#include "opal/util/bounds.h"
#include "opal/util/containers.h"
#include "opal/util/log.h"
#include "opal/util/machine.h"
#include "orte/overlay/timeouts.h"

enum { ATTACHED = 1 << 0, SEARCHING = 1 << 1, STOPPED = 1 << 2 };

enum {
    PARENT_MISSING = 1 << 0,
    ROUND_DUE = 1 << 1,
    PARENT_FOUND = 1 << 2, /* an ancestor has admitted this daemon, or the old link has recovered */
    GIVEN_UP = 1 << 3,
    TOLD_TO_STOP = 1 << 4,
};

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
    const ancestor_t *ancestor; /* NULL if the link came through an agent */
    unsigned rounds;
    struct candidate *prev, *next;
} candidate_t;

struct uplink {
    platform_t *platform;
    overlay_t *overlay;
    detached_fn *detached;
    void *context;
    machine_t life;
    ancestor_t *ancestors;
    size_t ancestor_count;
    uint32_t dialled_parent; /* DAEMON_UNKNOWN if the last link came by an agent */
    candidate_t *candidates;
    watch_t *round;
    struct {
        double pause;
        double closed_ports_since; /* 0 unless every ancestor's port is closed */
        uint32_t deferred_at;      /* the parent's silence at an ancestor's last "not yet" */
        double unheard_until;      /* the parent has said that it does not hear this daemon */
        bool parent_has_closed;
    } search;
    detachment_t detachment; /* with `why`, the details of GIVEN_UP */
    const char *why;
};

static neighbours_t *neighbours_of(const uplink_t *uplink)
{
    return overlay_neighbours(uplink->overlay);
}

static uint32_t parent_silence(const uplink_t *uplink)
{
    return neighbours_silence(neighbours_of(uplink), overlay_parent(uplink->overlay));
}

static link_t *take_link(candidate_t *candidate)
{
    link_t *link = candidate->link;
    DL_DELETE(candidate->uplink->candidates, candidate);
    free(candidate);
    return link;
}

static void give_up(uplink_t *uplink, detachment_t detachment, const char *why)
{
    uplink->detachment = detachment;
    uplink->why = why;
    machine_raise(&uplink->life, GIVEN_UP);
}

static void take_refusal(uplink_t *uplink, rejoin_reply_t rejoin_reply)
{
    if (rejoin_reply == REJOIN_EXPELLED)
        give_up(uplink, DETACHED_ALONE, "it has given this host up");
    else if (rejoin_reply == REJOIN_OVER)
        give_up(uplink, DETACHED_FLEET_OVER, "it has ended the job");
    else
        uplink->search.deferred_at = parent_silence(uplink);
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
    bool is_sound =
        answer->type == MSG_REJOIN_REPLY && answer->source < overlay_self(uplink->overlay);
    if (is_sound && answer->rejoin_reply == REJOIN_GRANTED) {
        machine_raise(&uplink->life, PARENT_FOUND);
        overlay_attach_parent(uplink->overlay, answer->source, link);
        note_kind_of_link(uplink);
        log_verbose("reconnected to %s",
                    fleet_name(overlay_fleet(uplink->overlay), answer->source));
        return;
    }
    link_abort(link);
    if (is_sound)
        take_refusal(uplink, answer->rejoin_reply);
}

static void on_candidate_closed(void *candidate, const char *why)
{
    link_abort(take_link(candidate));
}

static void add_candidate(uplink_t *uplink, link_t *link, const ancestor_t *ancestor)
{
    static const link_handlers_t handlers = {.message = on_answer, .closed = on_candidate_closed};
    candidate_t *candidate = xmemdup(
        &(candidate_t){.uplink = uplink, .link = link, .ancestor = ancestor}, sizeof *candidate);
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

/* Whether the head is dead. A firewall that rejects connections looks like closed ports too, so a
 * second sign is needed: the parent has closed the link, or the parent's agent has ended. */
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
        if (++candidate->rounds > ROUNDS_FOR_REPLY)
            link_abort(take_link(candidate));
}

static bool is_worth_dialling(const uplink_t *uplink, const ancestor_t *ancestor)
{
    const candidate_t *candidate;
    DL_SEARCH_SCALAR(uplink->candidates, candidate, ancestor, ancestor);
    return !ancestor->dialer && !candidate;
}

static void dial_ancestors(void *context)
{
    uplink_t *uplink = context;
    double seconds =
        MIN(MAX(neighbours_tick_seconds(neighbours_of(uplink)) / 2, LEAST_DIAL_SECONDS),
            MOST_DIAL_SECONDS);
    for (size_t i = 0; i < uplink->ancestor_count; i++) {
        ancestor_t *ancestor = &uplink->ancestors[i];
        if (is_worth_dialling(uplink, ancestor))
            ancestor->dialer =
                platform_dial(uplink->platform, ancestor->daemon, seconds, on_dialed, ancestor);
    }
    drop_old_candidates(uplink);
    uplink->search.pause = MIN(2 * uplink->search.pause, seconds);
    timer_set(uplink->round, uplink->search.pause);
}

static void begin_search(void *context)
{
    uplink_t *uplink = context;
    uplink->search = (__typeof__(uplink->search)){.pause = FIRST_PAUSE_SECONDS};
    timer_set(uplink->round, 0);
}

static void end_search(void *context)
{
    uplink_t *uplink = context;
    timer_cancel(uplink->round);
    for (size_t i = 0; i < uplink->ancestor_count; i++) {
        ancestor_t *ancestor = &uplink->ancestors[i];
        if (ancestor->dialer)
            platform_cancel_dial(uplink->platform, ancestor->dialer);
        *ancestor = (ancestor_t){.uplink = uplink, .daemon = ancestor->daemon};
    }
    candidate_t *candidate, *next;
    DL_FOREACH_SAFE (uplink->candidates, candidate, next)
        link_abort(take_link(candidate));
}

static void detach(void *context)
{
    uplink_t *uplink = context;
    end_search(uplink);
    neighbours_drop(neighbours_of(uplink), overlay_parent(uplink->overlay));
    uplink->detached(uplink->context, uplink->detachment, uplink->why);
}

/* clang-format off */
static const transition_t life[] = {
    {ATTACHED,             PARENT_MISSING, begin_search,   SEARCHING},
    {SEARCHING,            ROUND_DUE,      dial_ancestors, SEARCHING},
    {SEARCHING,            PARENT_FOUND,   end_search,     ATTACHED},
    {ATTACHED | SEARCHING, GIVEN_UP,       detach,         STOPPED},
    {ATTACHED | SEARCHING, TOLD_TO_STOP,   end_search,     STOPPED},
    {0},
};
/* clang-format on */

static void on_round(void *context)
{
    uplink_t *uplink = context;
    if (!neighbours_is_missing(neighbours_of(uplink), overlay_parent(uplink->overlay)) &&
        loop_now(overlay_loop(uplink->overlay)) >= uplink->search.unheard_until)
        machine_raise(&uplink->life, PARENT_FOUND);
    else if (seems_headless(uplink))
        give_up(uplink, DETACHED_FLEET_OVER, "the connection was closed");
    else
        machine_raise(&uplink->life, ROUND_DUE);
}

void uplink_stop(uplink_t *uplink)
{
    machine_raise(&uplink->life, TOLD_TO_STOP);
}

/* A parent that TCP reached before must be reached by TCP again. If only ssh gets through, the
 * ranks are cut off too, and a link over ssh would hide that. */
bool uplink_wants_offer(const uplink_t *uplink, uint32_t ancestor)
{
    return machine_is_in(&uplink->life, SEARCHING) && ancestor != uplink->dialled_parent;
}

void uplink_note_closed(uplink_t *uplink, link_ending_t ending, const char *why)
{
    if (ending == LINK_DAMAGED)
        give_up(uplink, DETACHED_ALONE, why);
    machine_raise(&uplink->life, PARENT_MISSING);
    uplink->search.parent_has_closed = ending == LINK_CLOSED;
}

/* A daemon whose link runs over ssh may be unable to dial an ancestor and hear "not yet". If that
 * link has stalled, the daemon allows for all its ancestors being frozen. */
static uint32_t allowed_silence(const uplink_t *uplink)
{
    uint32_t parent = overlay_parent(uplink->overlay);
    const link_t *link = neighbours_link(neighbours_of(uplink), parent);
    if (parent == DAEMON_HEAD)
        return TICKS_PER_TIMEOUT;
    return ORPHAN_TICKS * (link && !link_was_dialled(link) && uplink->search.deferred_at == 0
                               ? tree_depth(tree_of(overlay_fleet(uplink->overlay)), parent)
                               : 1);
}

void uplink_note_missed(uplink_t *uplink)
{
    machine_raise(&uplink->life, PARENT_MISSING);
    if (parent_silence(uplink) >= uplink->search.deferred_at + allowed_silence(uplink))
        give_up(uplink, DETACHED_ALONE,
                "nothing heard for errmgr_heartbeat_timeout; it is frozen or cut off");
}

/* A refusal can also come on the link in use. */
static void on_rejoin_reply(void *uplink, message_t *message)
{
    take_refusal(uplink, message->rejoin_reply);
}

static void on_unheard(void *context, message_t *message)
{
    uplink_t *uplink = context;
    machine_raise(&uplink->life, PARENT_MISSING);
    uplink->search.unheard_until = loop_now(overlay_loop(uplink->overlay)) +
                                   UNHEARD_TICKS * neighbours_tick_seconds(neighbours_of(uplink));
}

static void on_lost(void *context, message_t *message)
{
    uplink_t *uplink = context;
    if (message->lost == overlay_self(uplink->overlay)) {
        take_refusal(uplink, REJOIN_EXPELLED);
    } else if (message->lost == overlay_parent(uplink->overlay) &&
               !machine_is_in(&uplink->life, STOPPED)) {
        neighbours_disconnect(neighbours_of(uplink), message->lost);
        machine_raise(&uplink->life, PARENT_MISSING);
    }
}

uplink_t *uplink_create(platform_t *platform, overlay_t *overlay, detached_fn *detached,
                        void *context)
{
    static const handler_t messages[] = {
        {MSG_REJOIN_REPLY, on_rejoin_reply}, {MSG_UNHEARD, on_unheard}, {MSG_LOST, on_lost}, {0}};
    uplink_t *uplink = NEW(uplink_t);
    *uplink = (uplink_t){.platform = platform,
                         .overlay = overlay,
                         .detached = detached,
                         .context = context,
                         .life = {.table = life, .owner = uplink, .state = ATTACHED},
                         .round = watch_timer(overlay_loop(overlay), on_round, uplink)};
    for (uint32_t daemon = overlay_self(overlay); daemon != DAEMON_HEAD;) {
        daemon = tree_parent(tree_of(overlay_fleet(overlay)), daemon);
        *APPEND(uplink->ancestors, uplink->ancestor_count) =
            (ancestor_t){.uplink = uplink, .daemon = daemon};
    }
    note_kind_of_link(uplink);
    overlay_listen(overlay, messages, uplink);
    return uplink;
}

void uplink_destroy(uplink_t *uplink)
{
    end_search(uplink);
    watch_destroy(uplink->round);
    free(uplink->ancestors);
    free(uplink);
}
