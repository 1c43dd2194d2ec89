#include "orte/pmi/compat/relay.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <netinet/in.h>

#include "orte/net/network.h"

/* Each side's context is the other side, or NULL once that has gone. */
static void on_data(struct bufferevent *side, void *other)
{
    if (other)
        bufferevent_write_buffer(other, bufferevent_get_input(side));
}

static void on_drained(struct bufferevent *side, void *other)
{
    if (!other && evbuffer_get_length(bufferevent_get_output(side)) == 0)
        bufferevent_free(side);
}

static void on_event(struct bufferevent *side, short events, void *other)
{
    if (events & BEV_EVENT_CONNECTED) {
        socket_set_no_delay(bufferevent_getfd(side));
        return;
    }
    bufferevent_free(side);
    if (other) {
        bufferevent_setcb(other, on_data, on_drained, on_event, NULL);
        on_drained(other, NULL);
    }
}

void relay_to_port(loop_t *loop, int fd, uint16_t port)
{
    struct sockaddr_in address = {
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    struct bufferevent *sides[] = {
        bufferevent_socket_new(loop_base(loop), fd, BEV_OPT_CLOSE_ON_FREE),
        bufferevent_socket_new(loop_base(loop), -1, BEV_OPT_CLOSE_ON_FREE)};
    if (!sides[0] || !sides[1])
        out_of_memory();
    for (int i = 0; i < 2; i++)
        bufferevent_setcb(sides[i], on_data, on_drained, on_event, sides[!i]);
    if (bufferevent_socket_connect(sides[1], (struct sockaddr *) &address, sizeof address) != 0) {
        on_event(sides[1], BEV_EVENT_ERROR, sides[0]);
        return;
    }
    for (int i = 0; i < 2; i++)
        bufferevent_enable(sides[i], EV_READ);
}
