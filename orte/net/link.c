#include "orte/net/link.h"

struct link {
    const link_carrier_t *methods;
    void *carrier;
    int fd;
    const link_handlers_t *handlers;
    void *context;
    size_t limit;
    uint32_t hosts;
    bool heard, was_dialled;
    seal_t *seal;
    link_ending_t ending;
    enum { OPEN, CLOSED, DESTROYED } state;
    unsigned deliveries; /* that are under way, and keep it from being freed */
};

link_t *link_create(const link_carrier_t *methods, void *carrier, int fd)
{
    return xmemdup(&(link_t){.methods = methods, .carrier = carrier, .fd = fd}, sizeof(link_t));
}

static void destroy(link_t *link, link_ending_t ending)
{
    if (!link)
        return;
    link->state = DESTROYED;
    link->ending = ending;
    if (link->deliveries > 0)
        return;
    link->methods->destroy(link->carrier, ending);
    seal_destroy(link->seal);
    free(link);
}

void link_destroy(link_t *link)
{
    destroy(link, LINK_CLOSED);
}

void link_abort(link_t *link)
{
    destroy(link, LINK_BROKEN);
}

void link_seal(link_t *link, seal_t *seal, bool was_dialled)
{
    link->seal = seal;
    link->was_dialled = was_dialled;
}

bool link_was_dialled(const link_t *link)
{
    return link->was_dialled;
}

seal_t *link_seal_of(const link_t *link)
{
    return link->seal;
}

link_ending_t link_ending(const link_t *link)
{
    return link->ending;
}

void link_listen(link_t *link, size_t limit, const link_handlers_t *handlers, void *context)
{
    bool is_first = !link->handlers;
    link->limit = limit;
    link->handlers = handlers;
    link->context = context;
    if (is_first)
        link->methods->start_reading(link->carrier);
}

void link_set_fleet_size(link_t *link, uint32_t hosts)
{
    link->hosts = hosts;
}

void link_send_frame(link_t *link, frame_t frame)
{
    link->methods->send(link->carrier, frame);
}

void link_send(link_t *link, const message_t *message)
{
    if (!link)
        return;
    frame_t frame = message_encode(message);
    link_send_frame(link, frame);
    frame_unref(frame);
}

static bool end_delivery(link_t *link)
{
    bool is_open = link->state == OPEN;
    link->deliveries--;
    if (link->state == DESTROYED)
        destroy(link, link->ending);
    return is_open;
}

static void announce_end(link_t *link, link_ending_t ending, const char *why)
{
    if (link->state != OPEN)
        return;
    link->state = CLOSED;
    link->ending = ending;
    link->handlers->closed(link->context, why);
}

void link_deliver_end(link_t *link, link_ending_t ending, const char *why)
{
    link->deliveries++;
    announce_end(link, ending, why);
    end_delivery(link);
}

static bool decode_and_deliver(link_t *link, frame_t frame)
{
    message_t message;
    bool is_sound = message_decode(span_of(frame.head), frame.tail, link->hosts, &message);
    if (is_sound)
        link->handlers->message(link->context, &message);
    message_release(&message);
    return is_sound;
}

bool link_deliver(link_t *link, frame_t frame)
{
    if (link->state != OPEN)
        return false;
    link->heard = true;
    link->deliveries++;
    if (!(link->handlers->frame ? link->handlers->frame(link->context, frame)
                                : decode_and_deliver(link, frame)))
        announce_end(link, LINK_DAMAGED, NOT_OUR_PROTOCOL);
    return end_delivery(link);
}

void link_catch_up(link_t *link)
{
    if (link && link->methods->catch_up && link->deliveries == 0 && link->state == OPEN)
        link->methods->catch_up(link->carrier);
}

size_t link_backlog(const link_t *link)
{
    return link && link->methods->backlog ? link->methods->backlog(link->carrier) : 0;
}

void link_flush(link_t *link)
{
    if (link && link->methods->flush)
        link->methods->flush(link->carrier);
}

void link_note_bytes(link_t *link)
{
    link->heard = true;
}

bool link_was_heard(link_t *link)
{
    bool heard = link->heard;
    link->heard = false;
    return heard;
}

size_t link_limit(const link_t *link)
{
    return link->limit;
}

int link_fd(const link_t *link)
{
    return link->fd;
}
