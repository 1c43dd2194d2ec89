#include "orte/net/listener.h"

#include "opal/sys/children.h"
#include "opal/util/bounds.h"
#include "opal/util/containers.h"
#include "opal/util/log.h"
#include "opal/util/text.h"
#include "orte/net/acceptor.h"
#include "orte/net/network.h"
#include "orte/net/stream.h"

enum { MOST_PEERS = 4096, MOST_WARNINGS = 10 };

typedef struct peer {
    listener_t *listener;
    link_t *link;
    handshake_t handshake;
    enum { AWAITING_HELLO, AWAITING_PROOF } state;
    struct peer *prev, *next;
} peer_t;

struct listener {
    loop_t *loop;
    acceptor_t *acceptor;
    const fleet_t *fleet;
    const listener_handlers_t *handlers;
    void *context;
    peer_t *peers; /* oldest first */
    size_t peer_count;
    unsigned warnings;
};

static void drop(peer_t *peer)
{
    DL_DELETE(peer->listener->peers, peer);
    peer->listener->peer_count--;
    link_destroy(peer->link);
    free(peer);
}

static void warn(peer_t *peer, const char *reason)
{
    if (peer->listener->warnings++ < MOST_WARNINGS)
        log_notice("refused a daemon from %s: %s", network_peer_of(link_fd(peer->link)), reason);
}

/* What an agent has carried lets a daemon in only the first time. */
static const secret_t *secret_for(const listener_t *listener, const handshake_t *claim)
{
    return claim->is_reconnecting ? &listener->fleet->key : &listener->fleet->secret;
}

static bool take_hello(peer_t *peer, const handshake_step_t *hello)
{
    listener_t *listener = peer->listener;
    handshake_t *handshake = &peer->handshake;
    const char *version = hello->version;
    *handshake = hello->nonces;
    if (!listener->handlers->expects(listener->context, handshake))
        return false;
    randombytes_buf(handshake->parent_nonce, sizeof handshake->parent_nonce);
    handshake->parent_key = handshake_own_key();
    proof_t proof = handshake_prove(handshake, secret_for(listener, handshake), ROLE_PARENT);
    link_send(peer->link, &(message_t){.type = MSG_CHALLENGE,
                                       .handshake = {.nonces = *handshake, .proof = proof}});
    if (same_text(version, PACKAGE_VERSION))
        return true;
    char *reason = handshake_describe_version(version);
    warn(peer, reason);
    free(reason);
    return false;
}

static void take_proof(peer_t *peer, const handshake_step_t *answer)
{
    listener_t *listener = peer->listener;
    handshake_t handshake = peer->handshake;
    link_t *link = NULL;
    if (!handshake_verify(&handshake, secret_for(listener, &handshake), ROLE_CHILD,
                          &answer->proof)) {
        /* Others are just another job's, trying an address of ours. */
        if (handshake.daemon == DAEMON_UNKNOWN)
            warn(peer, "it has the wrong secret");
    } else if (listener->handlers->expects(listener->context, &handshake)) {
        link = peer->link;
        peer->link = NULL;
        link_seal(link, seal_create(&handshake, answer->host_name, ROLE_PARENT), true);
    }
    drop(peer);
    if (link)
        listener->handlers->admitted(listener->context, &handshake, answer->host_name, link);
}

static void on_message(void *context, message_t *message)
{
    peer_t *peer = context;
    if (peer->state == AWAITING_PROOF && message->type == MSG_PROOF)
        take_proof(peer, &message->handshake);
    else if (peer->state == AWAITING_HELLO && message->type == MSG_HELLO &&
             take_hello(peer, &message->handshake))
        peer->state = AWAITING_PROOF;
    else
        drop(peer);
}

static void on_closed(void *context, const char *why)
{
    drop(context);
}

static void on_accepted(void *context, int fd)
{
    static const link_handlers_t handlers = {.message = on_message, .closed = on_closed};
    listener_t *listener = context;
    socket_set_no_delay(fd);
    peer_t *peer = NEW(peer_t);
    *peer = (peer_t){.listener = listener, .link = stream_link(listener->loop, fd)};
    DL_APPEND(listener->peers, peer);
    link_listen(peer->link, MAX_STRANGER_BYTES, &handlers, peer);
    if (++listener->peer_count > MIN(MOST_PEERS, children_file_limit() / 4))
        drop(listener->peers);
}

listener_t *listener_create(loop_t *loop, uint16_t port, strv_t *endpoints, const fleet_t *fleet,
                            const listener_handlers_t *handlers, void *context, problem_t *problem)
{
    int fd = network_listen(&fleet->params, port, endpoints, problem);
    if (fd < 0)
        return NULL;
    listener_t *listener = NEW(listener_t);
    *listener = (listener_t){.loop = loop,
                             .acceptor = acceptor_create(loop, fd, on_accepted, listener),
                             .fleet = fleet,
                             .handlers = handlers,
                             .context = context};
    return listener;
}

void listener_destroy(listener_t *listener)
{
    if (!listener)
        return;
    peer_t *peer, *next;
    DL_FOREACH_SAFE (listener->peers, peer, next)
        drop(peer);
    acceptor_destroy(listener->acceptor);
    free(listener);
}
