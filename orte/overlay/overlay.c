/* Routing, acknowledgements and replay on the control tree. A numbered message stays in a backlog,
 * `down` or `up`, until it is acknowledged or its destination is lost. A daemon acknowledges to its
 * parent only what precedes the oldest entry in `down`, so an acknowledgement covers the whole
 * subtree, and an ancestor that adopts a child still has all that the child lacks. A replay may
 * repeat messages: note_from_head and note_for_head drop the repeats by their numbers. */
#include "orte/overlay/overlay.h"

#include "opal/util/containers.h"
#include "opal/util/log.h"
#include "orte/overlay/backlog.h"

/* An acknowledgement waits for this time or for ACK_BYTES of messages, so a short job sends
 * none. */
#define ACK_SECONDS 0.5
enum { ACK_BYTES = 256 << 10 };
/* MSG_REROUTED is delayed, so that one announcement covers many links of the same outage. */
#define REROUTE_SECONDS 0.05

/* What has come from one daemon in a sequence, and how much of it has been acknowledged. */
typedef struct {
    uint32_t daemon;
    uint64_t received, acknowledged;
    size_t bytes; /* received since the last acknowledgement */
    UT_hash_handle hh;
} progress_mark_t;

typedef struct loopback {
    frame_t frame;
    struct loopback *prev, *next;
} loopback_t;

typedef struct {
    job_dispatcher_fn *find;
    void *context;
} job_route_t;

struct overlay {
    loop_t *loop;
    const fleet_t *fleet;
    uint32_t self, parent;
    const overlay_handlers_t *handlers;
    void *context;
    dispatcher_t dispatcher;
    job_route_t to_sessions, to_local_jobs;
    membership_t *membership;
    neighbours_t *neighbours;
    loopback_t *loopback;
    watch_t *loopback_watch, *ack_timer, *reroute_timer;

    progress_mark_t from_head;
    backlog_t *down;
    progress_mark_t *children; /* how much of the head's sequence each subtree has acknowledged */

    uint64_t sent_up;
    backlog_t *up;
    progress_mark_t *origins; /* at the head */
};

static progress_mark_t *mark_of(progress_mark_t **table, uint32_t daemon)
{
    progress_mark_t *mark;
    HASH_FIND(hh, *table, &daemon, sizeof daemon, mark);
    if (!mark) {
        mark = NEW(progress_mark_t);
        mark->daemon = daemon;
        HASH_ADD(hh, *table, daemon, sizeof daemon, mark);
    }
    return mark;
}

static bool is_below(const overlay_t *overlay, uint32_t daemon)
{
    return daemon != overlay->self && daemon < overlay->fleet->size &&
           tree_contains(tree_of(overlay->fleet), overlay->self, daemon);
}

/* Routes by the present links, which may change before the membership does. */
static link_t *link_towards(const overlay_t *overlay, uint32_t daemon)
{
    if (!is_below(overlay, daemon))
        return daemon == overlay->self ? NULL
                                       : neighbours_link(overlay->neighbours, overlay->parent);
    link_t *link = NULL;
    for (; daemon != overlay->self && !link; daemon = tree_parent(tree_of(overlay->fleet), daemon))
        link = neighbours_link(overlay->neighbours, daemon);
    return link;
}

static void forward(overlay_t *overlay, uint32_t destination, frame_t frame)
{
    size_t count = 1;
    uint32_t *children = destination == DAEMON_ALL
                             ? neighbours_below(overlay->neighbours, overlay->self, &count)
                             : NULL;
    for (size_t i = 0; i < count; i++) {
        link_t *link = link_towards(overlay, children ? children[i] : destination);
        if (link)
            link_send_frame(link, frame);
    }
    free(children);
}

/* Acknowledgements */

static void send_ack(overlay_t *overlay, progress_mark_t *mark, uint32_t to, uint64_t sequence)
{
    if (sequence <= mark->acknowledged)
        return;
    mark->acknowledged = sequence;
    mark->bytes = 0;
    link_send(link_towards(overlay, to), &(message_t){.type = MSG_ACK,
                                                      .source = overlay->self,
                                                      .destination = to,
                                                      .acknowledged = sequence});
}

static void ack_to_parent(overlay_t *overlay)
{
    const backlog_entry_t *oldest = backlog_oldest(overlay->down);
    if (overlay->self != DAEMON_HEAD)
        send_ack(overlay, &overlay->from_head, overlay->parent,
                 oldest ? oldest->sequence - 1 : overlay->from_head.received);
}

static void send_acks(void *context)
{
    overlay_t *overlay = context;
    ack_to_parent(overlay);
    for (progress_mark_t *origin = overlay->origins; origin; origin = origin->hh.next)
        send_ack(overlay, origin, origin->daemon, origin->received);
}

static void ack_later(overlay_t *overlay)
{
    if (!timer_is_set(overlay->ack_timer))
        timer_set(overlay->ack_timer, ACK_SECONDS);
}

typedef struct {
    overlay_t *overlay;
    uint64_t acknowledged_by_all;
} review_t;

static bool is_still_needed(void *context, const backlog_entry_t *entry)
{
    const review_t *review = context;
    overlay_t *overlay = review->overlay;
    if (entry->destination == DAEMON_ALL)
        return entry->sequence > review->acknowledged_by_all;
    uint32_t child = entry->destination;
    if (membership_is_lost(overlay->membership, child))
        return false;
    while (membership_parent(overlay->membership, child) > overlay->self)
        child = membership_parent(overlay->membership, child);
    return entry->sequence > mark_of(&overlay->children, child)->acknowledged;
}

static void review_backlog(overlay_t *overlay)
{
    review_t review = {overlay, UINT64_MAX};
    size_t count;
    uint32_t *children = membership_children(overlay->membership, overlay->self, &count);
    for (size_t i = 0; i < count; i++)
        review.acknowledged_by_all =
            MIN(review.acknowledged_by_all, mark_of(&overlay->children, children[i])->acknowledged);
    free(children);
    backlog_filter(overlay->down, is_still_needed, &review);
}

static void on_ack_timer(void *overlay)
{
    review_backlog(overlay);
    send_acks(overlay);
}

/* review_backlog visits every child, so it runs by time or by bytes, not at each
 * acknowledgement. */
static void count_towards_ack(overlay_t *overlay, size_t bytes)
{
    ack_later(overlay);
    overlay->from_head.bytes += bytes;
    if (overlay->from_head.bytes < ACK_BYTES)
        return;
    overlay->from_head.bytes = 0;
    review_backlog(overlay);
    ack_to_parent(overlay);
}

static bool is_unacknowledged(void *acknowledged, const backlog_entry_t *entry)
{
    return entry->sequence > *(const uint64_t *) acknowledged;
}

static void on_ack(void *context, message_t *ack)
{
    overlay_t *overlay = context;
    uint64_t sequence = ack->acknowledged;
    if (ack->source == DAEMON_HEAD) {
        backlog_filter(overlay->up, is_unacknowledged, &sequence);
    } else {
        mark_of(&overlay->children, ack->source)->acknowledged = sequence;
        ack_later(overlay);
    }
}

/* Sending again */

typedef struct {
    tree_t tree;
    link_t *link;
    uint32_t top; /* of the subtree that the link leads to */
} replay_t;

static bool replay_entry(void *context, const backlog_entry_t *entry)
{
    const replay_t *replay = context;
    if (replay->link && (entry->destination == DAEMON_ALL ||
                         tree_contains(replay->tree, replay->top, entry->destination)))
        link_send_frame(replay->link, entry->frame);
    return true;
}

static void on_resend(void *context, message_t *message)
{
    overlay_t *overlay = context;
    backlog_filter(overlay->up, replay_entry,
                   &(replay_t){.tree = tree_of(overlay->fleet),
                               .link = link_towards(overlay, DAEMON_HEAD),
                               .top = DAEMON_HEAD});
}

void overlay_attach_child(overlay_t *overlay, uint32_t child, link_t *link)
{
    neighbours_add(overlay->neighbours, child, link);
    backlog_filter(overlay->down, replay_entry,
                   &(replay_t){.tree = tree_of(overlay->fleet), .link = link, .top = child});
}

/* Vacancies are filled in order, so a latecomer knows that those below its own are taken. */
void overlay_note_vacancies(overlay_t *overlay)
{
    uint32_t first = MAX(fleet_launch_size(overlay->fleet), overlay->self + 1);
    for (uint32_t vacancy = first; vacancy < overlay->fleet->size; vacancy++)
        membership_lose(overlay->membership, vacancy);
}

void overlay_admit(overlay_t *overlay, uint32_t daemon, link_t *link)
{
    membership_admit(overlay->membership, daemon);
    mark_of(&overlay->children, daemon)->acknowledged = overlay->from_head.received;
    neighbours_add(overlay->neighbours, daemon, link);
    overlay_send(
        overlay, DAEMON_ALL,
        &(message_t){.type = MSG_JOINED,
                     .joined = {.daemon = daemon, .name = fleet_name(overlay->fleet, daemon)}});
}

void overlay_attach_parent(overlay_t *overlay, uint32_t parent, link_t *link)
{
    bool is_first = overlay->parent == DAEMON_UNKNOWN;
    if (!is_first && parent != overlay->parent) {
        neighbours_disconnect(overlay->neighbours, overlay->parent);
        neighbours_drop(overlay->neighbours, overlay->parent);
    }
    neighbours_add(overlay->neighbours, overlay->parent = parent, link);
    if (is_first)
        return;
    overlay->from_head.acknowledged = 0;
    ack_later(overlay);
    overlay_send(overlay, DAEMON_ALL, &(message_t){.type = MSG_RESEND});
    overlay_tell_head(overlay, &(message_t){.type = MSG_RECONNECTED});
}

static void announce_reroute(void *overlay)
{
    overlay_send(overlay, DAEMON_ALL, &(message_t){.type = MSG_REROUTED});
}

static void on_reconnected(void *context, message_t *message)
{
    overlay_t *overlay = context;
    if (!timer_is_set(overlay->reroute_timer))
        timer_set(overlay->reroute_timer, REROUTE_SECONDS);
}

/* Receiving */

static void take_loss(overlay_t *overlay, uint32_t daemon)
{
    membership_lose(overlay->membership, daemon);
    ack_later(overlay);
}

static void on_lost(void *overlay, message_t *message)
{
    take_loss(overlay, message->lost);
}

static void on_joined(void *context, message_t *message)
{
    overlay_t *overlay = context;
    if (overlay->self != DAEMON_HEAD)
        membership_admit(overlay->membership, message->joined.daemon);
}

/* A message about a job that has gone is dropped, and a rank that waits for its reply is failed. */
static bool dispatch_by_job(overlay_t *overlay, const job_route_t *route, message_t *message)
{
    const dispatcher_t *dispatcher = route->find ? route->find(route->context, message->job) : NULL;
    if (!dispatcher && message->request && message_is_for_head(message->type))
        overlay_reply(overlay, requester_of(message), &(reply_t){.status = REPLY_FAILED});
    return !dispatcher || dispatch(dispatcher, message);
}

static bool deliver(overlay_t *overlay, frame_t frame)
{
    message_t message;
    bool is_sound = message_decode(span_of(frame.head), frame.tail, overlay->fleet->size, &message);
    if (is_sound && message.type->delivery == TO_SESSION)
        is_sound = dispatch_by_job(overlay, &overlay->to_sessions, &message);
    else if (is_sound && message.type->delivery == TO_LOCAL_JOB)
        is_sound = dispatch_by_job(overlay, &overlay->to_local_jobs, &message);
    else if (is_sound)
        is_sound = dispatch(&overlay->dispatcher, &message);
    if (!is_sound)
        log_notice("a %s is damaged, or no module takes it", message.type->name);
    message_release(&message);
    return is_sound;
}

/* False for a message that has arrived before. */
static bool note_from_head(overlay_t *overlay, const message_t *header, frame_t frame)
{
    if (header->sequence <= overlay->from_head.received)
        return false;
    overlay->from_head.received = header->sequence;
    bool has_children = tree_child_count(tree_of(overlay->fleet), overlay->self) > 0;
    if (header->destination == DAEMON_ALL ? has_children : is_below(overlay, header->destination))
        backlog_add(overlay->down, &(backlog_entry_t){.sequence = header->sequence,
                                                      .destination = header->destination,
                                                      .frame = frame});
    if (overlay->fleet->size > 1)
        count_towards_ack(overlay, frame_size(frame));
    return true;
}

/* False unless the message is the next in its sender's sequence. */
static bool note_for_head(overlay_t *overlay, const message_t *header, frame_t frame)
{
    progress_mark_t *origin = mark_of(&overlay->origins, header->source);
    ack_later(overlay);
    if (header->sequence != origin->received + 1) {
        origin->acknowledged = 0; /* our last acknowledgement may have been lost */
        return false;
    }
    origin->received++;
    origin->bytes += frame_size(frame);
    if (origin->bytes >= ACK_BYTES)
        send_ack(overlay, origin, origin->daemon, origin->received);
    return true;
}

static bool is_for_us(const overlay_t *overlay, uint32_t destination)
{
    return destination == overlay->self || destination == DAEMON_ALL;
}

static bool on_frame(void *context, uint32_t neighbour, frame_t frame)
{
    overlay_t *overlay = context;
    message_t header;
    if (!frame_peek(frame, &header) || header.source >= overlay->fleet->size ||
        (header.destination >= overlay->fleet->size && header.destination != DAEMON_ALL))
        return false;
    if (header.type == MSG_HEARTBEAT || membership_is_lost(overlay->membership, header.source) ||
        (message_is_from_head(header.type) && !note_from_head(overlay, &header, frame)) ||
        (message_is_for_head(header.type) && overlay->self == DAEMON_HEAD &&
         !note_for_head(overlay, &header, frame)))
        return true;
    if (neighbour > overlay->self || header.destination == DAEMON_ALL ||
        is_below(overlay, header.destination))
        forward(overlay, header.destination, frame);
    return !is_for_us(overlay, header.destination) || deliver(overlay, frame);
}

static void on_loopback(void *context)
{
    overlay_t *overlay = context;
    for (loopback_t *first; (first = overlay->loopback); free(first)) {
        DL_DELETE(overlay->loopback, first);
        deliver(overlay, first->frame);
        frame_unref(first->frame);
    }
}

/* Sending */

void overlay_send(overlay_t *overlay, uint32_t destination, const message_t *message)
{
    message_t addressed = *message;
    addressed.source = overlay->self;
    addressed.destination = destination;
    bool goes_up = message_is_for_head(message->type) && overlay->self != DAEMON_HEAD;
    addressed.sequence = goes_up ? ++overlay->sent_up : overlay->from_head.received + 1;
    frame_t frame = message_encode(&addressed);
    if (goes_up)
        backlog_add(overlay->up, &(backlog_entry_t){.sequence = addressed.sequence,
                                                    .destination = DAEMON_HEAD,
                                                    .frame = frame});
    else if (message_is_from_head(message->type))
        note_from_head(overlay, &addressed, frame);
    forward(overlay, destination, frame);
    if (is_for_us(overlay, destination)) {
        loopback_t *last = xmemdup(&(loopback_t){.frame = frame_ref(frame)}, sizeof *last);
        DL_APPEND(overlay->loopback, last);
        watch_trigger(overlay->loopback_watch);
    }
    frame_unref(frame);
}

void overlay_tell_head(overlay_t *overlay, const message_t *message)
{
    overlay_send(overlay, DAEMON_HEAD, message);
}

void overlay_reply(overlay_t *overlay, requester_t requester, const reply_t *reply)
{
    message_t message = {.type = MSG_REPLY, .request = requester.request, .reply = *reply};
    if (!message_check_size(&message, &(problem_t){0}))
        message.reply = (reply_t){.status = REPLY_FAILED};
    overlay_send(overlay, requester.daemon, &message);
}

void overlay_report_failure(overlay_t *overlay, failure_t failure)
{
    overlay_tell_head(overlay, &(message_t){.type = failure.job ? MSG_FAILURE : MSG_FLEET_FAILURE,
                                            .job = failure.job,
                                            .failure = failure});
}

void overlay_report_problem(overlay_t *overlay, uint32_t job, const problem_t *problem)
{
    overlay_report_failure(overlay, (failure_t){.kind = FAILURE_SERVICE,
                                                .job = job,
                                                .host = overlay_self(overlay),
                                                .status = problem->status,
                                                .detail = problem->text});
}

void overlay_expel(overlay_t *overlay, uint32_t daemon)
{
    take_loss(overlay, daemon);
    overlay_send(overlay, DAEMON_ALL, &(message_t){.type = MSG_LOST, .lost = daemon});
}

static void on_closed(void *context, uint32_t neighbour, link_ending_t ending, const char *why)
{
    const overlay_t *overlay = context;
    overlay->handlers->closed(overlay->context, neighbour, ending, why);
}

static void on_missed(void *context, uint32_t neighbour)
{
    const overlay_t *overlay = context;
    overlay->handlers->missed(overlay->context, neighbour);
}

static void on_back(void *context, uint32_t neighbour)
{
    const overlay_t *overlay = context;
    overlay->handlers->back(overlay->context, neighbour);
}

overlay_t *overlay_create(loop_t *loop, const fleet_t *fleet, uint32_t self,
                          const overlay_handlers_t *handlers, void *context)
{
    static const neighbour_handlers_t own_handlers = {
        .frame = on_frame, .closed = on_closed, .missed = on_missed, .back = on_back};
    static const handler_t messages[] = {
        {MSG_ACK, on_ack},   {MSG_RESEND, on_resend}, {MSG_RECONNECTED, on_reconnected},
        {MSG_LOST, on_lost}, {MSG_JOINED, on_joined}, {0}};
    overlay_t *overlay = NEW(overlay_t);
    *overlay =
        (overlay_t){.loop = loop,
                    .fleet = fleet,
                    .self = self,
                    .parent = DAEMON_UNKNOWN,
                    .handlers = handlers,
                    .context = context,
                    .membership = membership_create(tree_of(fleet)),
                    .neighbours = neighbours_create(loop, &fleet->params, &own_handlers, overlay),
                    .loopback_watch = watch_timer(loop, on_loopback, overlay),
                    .ack_timer = watch_timer(loop, on_ack_timer, overlay),
                    .reroute_timer = watch_timer(loop, announce_reroute, overlay),
                    .down = backlog_create(),
                    .up = backlog_create()};
    overlay_note_vacancies(overlay);
    overlay_listen(overlay, messages, overlay);
    return overlay;
}

void overlay_destroy(overlay_t *overlay)
{
    loopback_t *loopback, *next;
    DL_FOREACH_SAFE (overlay->loopback, loopback, next) {
        frame_unref(loopback->frame);
        free(loopback);
    }
    HASH_DESTROY(overlay->children, free);
    HASH_DESTROY(overlay->origins, free);
    backlog_destroy(overlay->down);
    backlog_destroy(overlay->up);
    watch_destroy(overlay->loopback_watch);
    watch_destroy(overlay->ack_timer);
    watch_destroy(overlay->reroute_timer);
    neighbours_destroy(overlay->neighbours);
    membership_destroy(overlay->membership);
    dispatcher_clear(&overlay->dispatcher);
    free(overlay);
}

void overlay_listen(overlay_t *overlay, const handler_t *handlers, void *context)
{
    dispatcher_add(&overlay->dispatcher, handlers, context);
}

void overlay_route_by_job(overlay_t *overlay, delivery_t delivery, job_dispatcher_fn *find,
                          void *context)
{
    *(delivery == TO_SESSION ? &overlay->to_sessions : &overlay->to_local_jobs) =
        (job_route_t){find, context};
}

loop_t *overlay_loop(const overlay_t *overlay)
{
    return overlay->loop;
}

const fleet_t *overlay_fleet(const overlay_t *overlay)
{
    return overlay->fleet;
}

uint32_t overlay_self(const overlay_t *overlay)
{
    return overlay->self;
}

const membership_t *overlay_membership(const overlay_t *overlay)
{
    return overlay->membership;
}

neighbours_t *overlay_neighbours(const overlay_t *overlay)
{
    return overlay->neighbours;
}

uint32_t overlay_parent(const overlay_t *overlay)
{
    return overlay->parent;
}
