#include "orte/tools/rollcalld/inquiries.h"

#include "opal/util/bounds.h"

typedef struct {
    daemon_t *daemon;
    link_t *link; /* NULL once the client has gone */
    bool is_asking;
} inquiry_t;

static void on_reply(void *context, const reply_t *reply)
{
    inquiry_t *inquiry = context;
    inquiry->is_asking = false;
    link_send(inquiry->link, &(message_t){MSG_FINISHED, .finished.output = reply->data});
    if (!inquiry->link)
        free(inquiry);
}

static void on_message(void *context, message_t *message)
{
    inquiry_t *inquiry = context;
    if (message->type != MSG_STATUS || inquiry->is_asking)
        return;
    inquiry->is_asking = true;
    daemon_ask_head(inquiry->daemon, &(message_t){MSG_REPORT, .as_json = message->as_json},
                    (replier_t){on_reply, inquiry});
}

static void on_closed(void *context, const char *why)
{
    inquiry_t *inquiry = context;
    link_destroy(inquiry->link);
    inquiry->link = NULL;
    if (!inquiry->is_asking)
        free(inquiry);
}

static void on_client(void *daemon, link_t *link, int fds[RENDEZVOUS_FDS])
{
    static const link_handlers_t handlers = {.message = on_message, .closed = on_closed};
    for (size_t i = 0; i < RENDEZVOUS_FDS; i++)
        fd_close(&fds[i]);
    link_listen(link, MAX_STRANGER_BYTES, &handlers,
                xmemdup(&(inquiry_t){daemon, .link = link}, sizeof(inquiry_t)));
}

client_listener_t *inquiries_listen(daemon_t *daemon)
{
    const overlay_t *overlay = daemon_overlay(daemon);
    return client_listener_create(overlay_loop(overlay), "daemon", &overlay_fleet(overlay)->id,
                                  on_client, daemon);
}
