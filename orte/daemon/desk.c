/* Lets `rollcall ps` work on every host of a job, by passing its question to the head. */
#include "opal/util/bounds.h"
#include "orte/daemon/state.h"

typedef struct {
    daemon_t *daemon;
    link_t *link; /* NULL once the client has gone */
    bool asked;
} inquiry_t;

static void on_answer(void *context, reply_t status, span_t text)
{
    inquiry_t *inquiry = context;
    if (!inquiry->link) {
        free(inquiry);
        return;
    }
    inquiry->asked = false;
    packer_t message = message_begin(MSG_FINISHED);
    pack_u32(&message, 0);
    pack_raw(&message, text.data, text.size);
    link_send(inquiry->link, &message);
}

static void on_message(void *context, message_t *message)
{
    inquiry_t *inquiry = context;
    if (message->type != MSG_STATUS || inquiry->asked)
        return;
    inquiry->asked = true;
    packer_t question = message_begin(MSG_STATUS);
    pack_u8(&question, unpack_u8(&message->body));
    pack_u32(&question,
             ticket_issue(&inquiry->daemon->tickets, 0, (replier_t){on_answer, inquiry}));
    router_send(inquiry->daemon->router, DAEMON_HEAD, &question);
}

static void on_closed(void *context, const char *why)
{
    inquiry_t *inquiry = context;
    link_destroy(inquiry->link);
    inquiry->link = NULL;
    if (!inquiry->asked)
        free(inquiry);
}

static void on_client(void *context, link_t *link, int fds[RENDEZVOUS_FDS])
{
    static const link_handlers_t handlers = {on_message, on_closed};
    for (size_t i = 0; i < RENDEZVOUS_FDS; i++)
        fd_close(&fds[i]);
    inquiry_t *inquiry = NEW(inquiry_t);
    *inquiry = (inquiry_t){context, link, false};
    link_listen(link, MAX_STRANGER_BYTES, &handlers, inquiry);
}

void desk_open(daemon_t *daemon)
{
    daemon->desk = reception_open("daemon", &daemon->fleet->id, on_client, daemon);
}
