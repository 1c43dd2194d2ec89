#include "test/simulation/cable.h"

#include "opal/util/containers.h"

typedef struct transit {
    double due;
    frame_t frame; /* without a head, it is the end */
    link_ending_t ending;
    struct transit *prev, *next;
} transit_t;

typedef struct {
    cable_t *cable;
    process_clock_t *clock;
    link_t *link; /* NULL once it is destroyed */
    bool is_reading;
    bool is_deaf; /* nothing gets through to it */
    watch_t *arrival;
    transit_t *incoming;
} end_t;

struct cable {
    end_t ends[2];
    unsigned references;
    bool is_broken, is_over_agent;
    uint64_t *sent;
};

static end_t *other_end(end_t *end)
{
    return &end->cable->ends[end == end->cable->ends];
}

static void await_next(end_t *end)
{
    if (end->incoming && end->is_reading)
        timer_set(end->arrival, MAX(end->incoming->due - loop_now(end->clock->loop), 0));
}

static void put_on_way(end_t *to, frame_t frame, link_ending_t ending)
{
    if (!to->link || to->cable->is_broken || to->is_deaf)
        return;
    transit_t *transit = NEW(transit_t);
    *transit = (transit_t){.due = loop_now(to->clock->loop) + timeline_delay(to->clock->timeline),
                           .frame = frame_ref(frame),
                           .ending = to->cable->is_over_agent ? LINK_BROKEN : ending};
    DL_APPEND(to->incoming, transit);
    if (to->incoming == transit)
        await_next(to);
}

static void on_arrival(void *context)
{
    end_t *end = context;
    transit_t *transit = end->incoming;
    DL_DELETE(end->incoming, transit);
    await_next(end);
    if (transit->frame.head)
        link_deliver(end->link, transit->frame);
    else
        link_deliver_end(end->link, transit->ending,
                         transit->ending == LINK_CLOSED ? "the connection was closed"
                                                        : "it was reset");
    frame_unref(transit->frame);
    free(transit);
}

static void drop_incoming(end_t *end)
{
    transit_t *transit, *next;
    DL_FOREACH_SAFE (end->incoming, transit, next) {
        frame_unref(transit->frame);
        free(transit);
    }
    end->incoming = NULL;
    if (end->link)
        timer_cancel(end->arrival);
}

static void start_reading(void *carrier)
{
    end_t *end = carrier;
    end->is_reading = true;
    await_next(end);
}

static void send_frame(void *carrier, frame_t frame)
{
    end_t *end = carrier;
    if (end == end->cable->ends && end->cable->sent)
        *end->cable->sent += frame_size(frame);
    put_on_way(other_end(end), frame, LINK_CLOSED);
}

void cable_release(cable_t *cable)
{
    if (cable && --cable->references == 0)
        free(cable);
}

static void destroy(void *carrier, link_ending_t ending)
{
    end_t *end = carrier;
    drop_incoming(end);
    watch_destroy(end->arrival);
    end->link = NULL;
    put_on_way(other_end(end), (frame_t){0}, ending);
    cable_release(end->cable);
}

cable_t *cable_create(process_clock_t *first, process_clock_t *second, link_t *links[2],
                      uint64_t *sent, bool is_over_agent)
{
    static const link_carrier_t methods = {
        .start_reading = start_reading, .send = send_frame, .destroy = destroy};
    cable_t *cable = NEW(cable_t);
    *cable = (cable_t){.ends = {{.clock = first}, {.clock = second}},
                       .references = 3,
                       .sent = sent,
                       .is_over_agent = is_over_agent};
    for (size_t i = 0; i < 2; i++) {
        end_t *end = &cable->ends[i];
        end->cable = cable;
        end->arrival = watch_timer(end->clock->loop, on_arrival, end);
        end->link = links[i] = link_create(&methods, end, -1);
    }
    return cable;
}

void cable_end(cable_t *cable, link_ending_t ending)
{
    for (size_t i = 0; i < 2 && !cable->is_broken; i++) {
        drop_incoming(&cable->ends[i]);
        put_on_way(&cable->ends[i], (frame_t){0}, ending);
    }
    cable->is_broken = true;
}

void cable_reset(cable_t *cable)
{
    cable_end(cable, LINK_BROKEN);
}

void cable_stall(cable_t *cable)
{
    for (size_t i = 0; i < 2 && !cable->is_broken; i++)
        drop_incoming(&cable->ends[i]);
    cable->is_broken = true;
}

void cable_stall_one_way(cable_t *cable)
{
    drop_incoming(&cable->ends[0]);
    cable->ends[0].is_deaf = true;
}
