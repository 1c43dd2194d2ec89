#include "orte/tools/rollcalld/inquiries.h"

#include <unistd.h>

#include "opal/util/bounds.h"
#include "orte/tools/rollcalld/stdio_link.h"

typedef struct {
    daemon_t *daemon;
    link_t *link; /* NULL once the client has gone */
    bool is_asking;
    int fds[RENDEZVOUS_FDS]; /* the client's, until its first message */
} inquiry_t;

static void on_reply(void *context, const reply_t *reply)
{
    inquiry_t *inquiry = context;
    inquiry->is_asking = false;
    link_send(inquiry->link, &(message_t){MSG_FINISHED, .finished.output = reply->data});
    if (!inquiry->link)
        free(inquiry);
}

static void close_fds(inquiry_t *inquiry)
{
    for (size_t i = 0; i < RENDEZVOUS_FDS; i++)
        fd_close(&inquiry->fds[i]);
}

static void take_lent_stdio(inquiry_t *inquiry, uint32_t ancestor)
{
    uplink_t *uplink = daemon_uplink(inquiry->daemon);
    if (!uplink_wants_offer(uplink, ancestor)) {
        link_send(inquiry->link, &(message_t){.type = MSG_FINISHED});
        return;
    }
    uplink_offer(uplink, stdio_link_open(overlay_loop(daemon_overlay(inquiry->daemon)),
                                         inquiry->fds[STDIN_FILENO], inquiry->fds[STDOUT_FILENO]));
    inquiry->fds[STDIN_FILENO] = inquiry->fds[STDOUT_FILENO] = -1;
}

static void on_message(void *context, message_t *message)
{
    inquiry_t *inquiry = context;
    if (message->type == MSG_INVITATION)
        take_lent_stdio(inquiry, message->source);
    close_fds(inquiry);
    if (message->type != MSG_STATUS || inquiry->is_asking)
        return;
    inquiry->is_asking = true;
    daemon_ask_head(inquiry->daemon, &(message_t){MSG_REPORT, .as_json = message->as_json},
                    (replier_t){on_reply, inquiry});
}

static void on_closed(void *context, const char *why)
{
    inquiry_t *inquiry = context;
    close_fds(inquiry);
    link_destroy(inquiry->link);
    inquiry->link = NULL;
    if (!inquiry->is_asking)
        free(inquiry);
}

static void on_client(void *daemon, link_t *link, int fds[RENDEZVOUS_FDS])
{
    static const link_handlers_t handlers = {.message = on_message, .closed = on_closed};
    inquiry_t *inquiry = xmemdup(&(inquiry_t){daemon, .link = link}, sizeof *inquiry);
    memcpy(inquiry->fds, fds, sizeof inquiry->fds);
    link_listen(link, MAX_STRANGER_BYTES, &handlers, inquiry);
}

client_listener_t *inquiries_listen(daemon_t *daemon)
{
    const overlay_t *overlay = daemon_overlay(daemon);
    char *label = daemon_socket_label(overlay_self(overlay));
    client_listener_t *listener = client_listener_create(
        overlay_loop(overlay), label, &overlay_fleet(overlay)->id, on_client, daemon);
    free(label);
    return listener;
}
