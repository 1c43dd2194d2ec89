#include "orte/tools/rollcalld/inquiries.h"

#include <unistd.h>

#include "opal/util/bounds.h"
#include "orte/tools/rollcalld/stdio_link.h"

typedef struct {
    daemon_t *daemon;
    link_t *link; /* NULL once the client has gone */
    bool is_asking;
    int fds[RENDEZVOUS_FDS]; /* the client's, until its first message */
} command_client_t;

static void on_reply(void *context, const reply_t *reply)
{
    command_client_t *client = context;
    client->is_asking = false;
    link_send(client->link, &(message_t){.type = MSG_FINISHED, .finished.output = reply->data});
    if (!client->link)
        free(client);
}

static void close_fds(command_client_t *client)
{
    for (size_t i = 0; i < RENDEZVOUS_FDS; i++)
        fd_close(&client->fds[i]);
}

static void take_lent_stdio(command_client_t *client, const message_t *request)
{
    uplink_t *uplink = daemon_uplink(client->daemon);
    if (!uplink_wants_offer(uplink, request->source)) {
        link_send(client->link, &(message_t){.type = MSG_FINISHED});
        return;
    }
    uplink_offer(uplink, stdio_link_open(overlay_loop(daemon_parts(client->daemon)->overlay),
                                         client->fds[STDIN_FILENO], client->fds[STDOUT_FILENO],
                                         request->bootstrap.parent_key));
    client->fds[STDIN_FILENO] = client->fds[STDOUT_FILENO] = -1;
}

static void refer_to_head(const command_client_t *client)
{
    char *text =
        xasprintf("run this on %s, where the job was started",
                  fleet_name(overlay_fleet(daemon_parts(client->daemon)->overlay), DAEMON_HEAD));
    link_send(client->link, &(message_t){.type = MSG_NOTICE, .text = text});
    link_send(client->link, &(message_t){.type = MSG_FINISHED, .finished.status = STATUS_REFUSED});
    free(text);
}

static void on_message(void *context, message_t *message)
{
    command_client_t *client = context;
    if (message->type == MSG_BOOTSTRAP)
        take_lent_stdio(client, message);
    close_fds(client);
    if (message->type != MSG_BOOTSTRAP && message->type != MSG_STATUS)
        refer_to_head(client);
    if (message->type != MSG_STATUS || client->is_asking)
        return;
    client->is_asking = true;
    daemon_ask_head(client->daemon, &(message_t){.type = MSG_REPORT, .inquiry = message->inquiry},
                    (replier_t){on_reply, client});
}

static void on_closed(void *context, const char *why)
{
    command_client_t *client = context;
    close_fds(client);
    link_destroy(client->link);
    client->link = NULL;
    if (!client->is_asking)
        free(client);
}

static void on_client(void *daemon, link_t *link, int fds[RENDEZVOUS_FDS])
{
    static const link_handlers_t handlers = {.message = on_message, .closed = on_closed};
    command_client_t *client =
        xmemdup(&(command_client_t){.daemon = daemon, .link = link}, sizeof *client);
    memcpy(client->fds, fds, sizeof client->fds);
    link_listen(link, MAX_STRANGER_BYTES, &handlers, client);
}

client_listener_t *inquiries_listen(daemon_t *daemon)
{
    const overlay_t *overlay = daemon_parts(daemon)->overlay;
    char *label = daemon_socket_label(overlay_self(overlay));
    client_listener_t *listener = client_listener_create(
        overlay_loop(overlay), label, &overlay_fleet(overlay)->id, on_client, daemon);
    free(label);
    return listener;
}
