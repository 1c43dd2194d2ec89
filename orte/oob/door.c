#include "orte/oob/door.h"

#include "opal/util/bounds.h"
#include "opal/util/children.h"
#include "opal/util/containers.h"
#include "opal/util/log.h"
#include "opal/util/text.h"
#include "orte/oob/acceptor.h"
#include "orte/oob/network.h"

enum { MOST_CALLERS = 4096, MOST_COMPLAINTS = 10 };

typedef struct caller {
    door_t *door;
    link_t *link;
    handshake_t handshake;
    bool challenged;
    struct caller *prev, *next;
} caller_t;

struct door {
    acceptor_t *acceptor;
    const secret_t *secret;
    const door_handlers_t *handlers;
    void *context;
    caller_t *callers; /* oldest first */
    size_t caller_count;
    unsigned complaints;
};

static void dismiss(caller_t *caller)
{
    DL_DELETE(caller->door->callers, caller);
    caller->door->caller_count--;
    link_destroy(caller->link);
    free(caller);
}

static void complain(caller_t *caller, const char *reason)
{
    if (caller->door->complaints++ < MOST_COMPLAINTS)
        log_notice("refused a daemon from %s: %s", network_peer_of(link_fd(caller->link)), reason);
}

static bool take_hello(caller_t *caller, unpacker_t *hello)
{
    door_t *door = caller->door;
    handshake_t *handshake = &caller->handshake;
    const char *version = unpack_text(hello);
    handshake->daemon = unpack_u32(hello);
    unpack_raw(hello, handshake->child_nonce, sizeof handshake->child_nonce);
    if (hello->failed || !door->handlers->expects(door->context, handshake->daemon))
        return false;
    randombytes_buf(handshake->parent_nonce, sizeof handshake->parent_nonce);
    proof_t proof = handshake_prove(handshake, door->secret, ROLE_PARENT);
    packer_t challenge = message_begin(MSG_CHALLENGE);
    pack_text(&challenge, PACKAGE_VERSION);
    pack_raw(&challenge, handshake->parent_nonce, sizeof handshake->parent_nonce);
    pack_raw(&challenge, &proof, sizeof proof);
    link_send(caller->link, &challenge);
    caller->challenged = same_text(version, PACKAGE_VERSION);
    if (!caller->challenged) {
        char *reason =
            xasprintf("it is Rollcall %.*s, and this is " PACKAGE_VERSION,
                      (int) strspn(version, "0123456789.-+abcdefghijklmnopqrstuvwxyz"), version);
        complain(caller, reason);
        free(reason);
    }
    return caller->challenged;
}

static void take_proof(caller_t *caller, unpacker_t *answer)
{
    door_t *door = caller->door;
    uint32_t daemon = caller->handshake.daemon;
    proof_t proof;
    unpack_raw(answer, &proof, sizeof proof);
    const char *host_name = unpack_text(answer);
    link_t *link = NULL;
    if (answer->failed || !handshake_verify(&caller->handshake, door->secret, ROLE_CHILD, &proof)) {
        if (daemon == DAEMON_UNKNOWN) /* others are just another job's, trying an address of ours */
            complain(caller, "it has the wrong secret");
    } else if (door->handlers->expects(door->context, daemon)) {
        link = caller->link;
        caller->link = NULL;
    }
    dismiss(caller);
    if (link)
        door->handlers->admitted(door->context, daemon, host_name, link);
}

static void on_message(void *context, message_t *message)
{
    caller_t *caller = context;
    if (caller->challenged && message->type == MSG_PROOF)
        take_proof(caller, &message->body);
    else if (caller->challenged || message->type != MSG_HELLO ||
             !take_hello(caller, &message->body))
        dismiss(caller);
}

static void on_closed(void *context, const char *why)
{
    dismiss(context);
}

static void on_accepted(void *context, int fd)
{
    static const link_handlers_t handlers = {on_message, on_closed};
    door_t *door = context;
    if (door->caller_count >= MIN(MOST_CALLERS, children_file_limit() / 4) && door->callers)
        dismiss(door->callers);
    socket_set_no_delay(fd);
    caller_t *caller = NEW(caller_t);
    *caller = (caller_t){.door = door, .link = link_create(fd)};
    DL_APPEND(door->callers, caller);
    door->caller_count++;
    link_listen(caller->link, MAX_STRANGER_BYTES, &handlers, caller);
}

door_t *door_open(int fd, const secret_t *secret, const door_handlers_t *handlers, void *context)
{
    door_t *door = NEW(door_t);
    *door = (door_t){.acceptor = acceptor_create(fd, on_accepted, door),
                     .secret = secret,
                     .handlers = handlers,
                     .context = context};
    return door;
}

void door_close(door_t *door)
{
    if (!door)
        return;
    caller_t *caller, *next;
    DL_FOREACH_SAFE (door->callers, caller, next)
        dismiss(caller);
    acceptor_destroy(door->acceptor);
    free(door);
}
