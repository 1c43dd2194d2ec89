#include "orte/net/dialer.h"

#include <errno.h>
#include <netdb.h>
#include <unistd.h>

#include "opal/sys/children.h"
#include "opal/util/bounds.h"
#include "opal/util/containers.h"
#include "opal/util/text.h"
#include "orte/net/network.h"
#include "orte/net/stream.h"

/* A parent that has accepted the connection is there, though it may be slow to answer. So may a
 * name service be. */
enum { ANSWER_PATIENCE = 5 };

typedef struct attempt {
    dialer_t *dialer;
    char *endpoint;
    call_t *lookup; /* of its name; until that is over, there is no link */
    link_t *link;
    handshake_t handshake;
    struct attempt *prev, *next;
} attempt_t;

struct dialer {
    loop_t *loop;
    const secret_t *secret;
    handshake_t claim;
    char *first_endpoint;
    attempt_t *attempts;
    watch_t *deadline;
    double seconds;
    unsigned extensions;
    dial_result_t result;
    dialed_fn *dialed;
    void *context;
};

static void abandon(attempt_t *attempt)
{
    DL_DELETE(attempt->dialer->attempts, attempt);
    call_abandon(attempt->lookup);
    link_destroy(attempt->link);
    free(attempt->endpoint);
    free(attempt);
}

void dial_cancel(dialer_t *dialer)
{
    attempt_t *attempt, *next;
    DL_FOREACH_SAFE (dialer->attempts, attempt, next)
        abandon(attempt);
    watch_destroy(dialer->deadline);
    free(dialer->first_endpoint);
    free(dialer);
}

static void conclude(dialer_t *dialer, link_t *link)
{
    dialer_t ended = *dialer;
    dial_cancel(dialer);
    ended.result.link = link;
    ended.dialed(ended.context, &ended.result);
}

static void note_failure(dialer_t *dialer, int status, const char *endpoint, const char *why)
{
    dialer->result.is_port_closed |=
        same_text(endpoint, dialer->first_endpoint) && same_text(why, strerror(ECONNREFUSED));
    if (dialer->result.problem.status != STATUS_REFUSED)
        problem_set(&dialer->result.problem, status, "%s: %s", endpoint, why);
}

static void give_up(attempt_t *attempt, int status, const char *why)
{
    dialer_t *dialer = attempt->dialer;
    note_failure(dialer, status, attempt->endpoint, why);
    abandon(attempt);
    if (!dialer->attempts)
        conclude(dialer, NULL);
}

/* A parent with another secret gets an empty proof, so that it can tell its user too. */
static void send_proof(attempt_t *attempt, bool genuine)
{
    proof_t proof = genuine
                        ? handshake_prove(&attempt->handshake, attempt->dialer->secret, ROLE_CHILD)
                        : (proof_t){0};
    link_send(attempt->link,
              &(message_t){.type = MSG_PROOF,
                           .handshake = {.proof = proof, .host_name = network_host_name()}});
}

static void on_message(void *context, message_t *message)
{
    attempt_t *attempt = context;
    const handshake_step_t *challenge = &message->handshake;
    if (message->type != MSG_CHALLENGE) {
        give_up(attempt, STATUS_RUNTIME, "it is not Rollcall");
        return;
    }
    if (!same_text(challenge->version, PACKAGE_VERSION)) {
        char *why = handshake_describe_version(challenge->version);
        give_up(attempt, STATUS_REFUSED, why);
        free(why);
        return;
    }
    memcpy(attempt->handshake.parent_nonce, challenge->nonces.parent_nonce,
           sizeof challenge->nonces.parent_nonce);
    attempt->handshake.parent_key = challenge->nonces.parent_key;
    bool genuine = handshake_verify(&attempt->handshake, attempt->dialer->secret, ROLE_PARENT,
                                    &challenge->proof);
    send_proof(attempt, genuine);
    if (!genuine) {
        give_up(attempt, STATUS_REFUSED, "it has a different secret");
        return;
    }
    link_t *link = attempt->link;
    attempt->link = NULL;
    link_seal(link, seal_create(&attempt->handshake, network_host_name(), ROLE_CHILD), true);
    conclude(attempt->dialer, link);
}

static void on_closed(void *context, const char *why)
{
    give_up(context, STATUS_RUNTIME, why);
}

static void on_deadline(void *context)
{
    dialer_t *dialer = context;
    bool connected = false;
    for (const attempt_t *attempt = dialer->attempts; attempt; attempt = attempt->next) {
        struct sockaddr_storage peer;
        connected |=
            attempt->lookup || getpeername(link_fd(attempt->link), (struct sockaddr *) &peer,
                                           &(socklen_t){sizeof peer}) == 0;
        note_failure(dialer, STATUS_RUNTIME, attempt->endpoint,
                     attempt->lookup ? "the name service does not answer" : "no answer");
    }
    if (connected && dialer->extensions++ < ANSWER_PATIENCE)
        timer_set(dialer->deadline, dialer->seconds);
    else
        conclude(dialer, NULL);
}

static void start_attempt(dialer_t *dialer, const char *endpoint, const struct addrinfo *address)
{
    static const link_handlers_t handlers = {.message = on_message, .closed = on_closed};
    int fd = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 ||
        (connect(fd, address->ai_addr, address->ai_addrlen) != 0 && errno != EINPROGRESS)) {
        note_failure(dialer, STATUS_RUNTIME, endpoint, strerror(errno));
        fd_close(&fd);
        return;
    }
    socket_set_no_delay(fd);
    attempt_t *attempt = NEW(attempt_t);
    *attempt = (attempt_t){.dialer = dialer,
                           .endpoint = xstrdup(endpoint),
                           .link = stream_link(dialer->loop, fd),
                           .handshake = dialer->claim};
    DL_APPEND(dialer->attempts, attempt);
    randombytes_buf(attempt->handshake.child_nonce, sizeof attempt->handshake.child_nonce);
    link_send(attempt->link,
              &(message_t){.type = MSG_HELLO, .handshake.nonces = attempt->handshake});
    link_listen(attempt->link, MAX_STRANGER_BYTES, &handlers, attempt);
}

typedef struct {
    char *host, service[8];
    int flags, status;
    struct addrinfo *addresses;
} lookup_t;

static void look_up(void *data)
{
    lookup_t *lookup = data;
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM,
                             .ai_flags = AI_NUMERICSERV | lookup->flags};
    lookup->status = getaddrinfo(lookup->host, lookup->service, &hints, &lookup->addresses);
}

static void release_lookup(void *data)
{
    lookup_t *lookup = data;
    if (lookup->addresses)
        freeaddrinfo(lookup->addresses);
    free(lookup->host);
    free(lookup);
}

static void start_attempts(dialer_t *dialer, const char *endpoint, const lookup_t *lookup)
{
    if (lookup->status != 0)
        note_failure(dialer, STATUS_RUNTIME, endpoint, gai_strerror(lookup->status));
    for (const struct addrinfo *address = lookup->addresses; address; address = address->ai_next)
        start_attempt(dialer, endpoint, address);
}

static void on_looked_up(void *context, void *lookup)
{
    attempt_t *attempt = context;
    dialer_t *dialer = attempt->dialer;
    attempt->lookup = NULL;
    start_attempts(dialer, attempt->endpoint, lookup);
    abandon(attempt);
    if (!dialer->attempts)
        conclude(dialer, NULL);
}

/* An address needs no name service, and so no thread. */
static void dial_endpoint(dialer_t *dialer, const char *endpoint)
{
    static const call_type_t type = {
        .work = look_up, .done = on_looked_up, .release = release_lookup};
    char *host;
    uint16_t port;
    if (!endpoint_parse(endpoint, &host, &port))
        return;
    lookup_t *lookup = xmemdup(&(lookup_t){.host = host, .flags = AI_NUMERICHOST}, sizeof *lookup);
    snprintf(lookup->service, sizeof lookup->service, "%u", port);
    look_up(lookup);
    if (lookup->status != EAI_NONAME || dialer->claim.is_reconnecting) {
        start_attempts(dialer, endpoint, lookup);
        release_lookup(lookup);
        return;
    }
    lookup->flags = 0;
    attempt_t *attempt = NEW(attempt_t);
    *attempt = (attempt_t){.dialer = dialer, .endpoint = xstrdup(endpoint)};
    DL_APPEND(dialer->attempts, attempt);
    if ((attempt->lookup = call_start(dialer->loop, &type, lookup, attempt)))
        return;
    note_failure(dialer, STATUS_RUNTIME, endpoint, child_error_text(errno));
    abandon(attempt);
}

dialer_t *dial(loop_t *loop, const dial_options_t *request, dialed_fn *dialed, void *context)
{
    dialer_t *dialer = NEW(dialer_t);
    *dialer = (dialer_t){.loop = loop,
                         .secret = request->secret,
                         .claim = {.child_key = handshake_own_key(),
                                   .daemon = request->daemon,
                                   .is_reconnecting = request->is_reconnecting},
                         .deadline = watch_timer(loop, on_deadline, dialer),
                         .first_endpoint =
                             xstrdup(request->endpoints->count ? request->endpoints->items[0] : ""),
                         .seconds = request->seconds,
                         .result.problem = {STATUS_RUNTIME, "it has no address"},
                         .dialed = dialed,
                         .context = context};
    for (size_t i = 0; i < request->endpoints->count; i++)
        dial_endpoint(dialer, request->endpoints->items[i]);
    timer_set(dialer->deadline, dialer->attempts ? request->seconds : 0);
    return dialer;
}
