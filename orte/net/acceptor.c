#include "orte/net/acceptor.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "opal/sys/children.h"
#include "opal/util/log.h"

#define REST_SECONDS 0.1

struct acceptor {
    int fd;
    watch_t *readable, *rest;
    accepted_fn *accepted;
    void *context;
    bool complained;
};

static void on_rested(void *context)
{
    watch_enable(((acceptor_t *) context)->readable, true);
}

static void on_readable(void *context)
{
    acceptor_t *acceptor = context;
    int fd = accept4(acceptor->fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (fd >= 0) {
        acceptor->accepted(acceptor->context, fd);
    } else if (errno == EMFILE || errno == ENFILE) {
        if (!acceptor->complained)
            log_notice("cannot accept a connection: %s", child_error_text(errno));
        acceptor->complained = true;
        watch_enable(acceptor->readable, false);
        timer_set(acceptor->rest, REST_SECONDS);
    }
}

acceptor_t *acceptor_create(loop_t *loop, int fd, accepted_fn *accepted, void *context)
{
    acceptor_t *acceptor = NEW(acceptor_t);
    *acceptor = (acceptor_t){.fd = fd,
                             .readable = watch_fd(loop, fd, EV_READ, on_readable, acceptor),
                             .rest = watch_timer(loop, on_rested, acceptor),
                             .accepted = accepted,
                             .context = context};
    return acceptor;
}

void acceptor_destroy(acceptor_t *acceptor)
{
    if (!acceptor)
        return;
    watch_destroy(acceptor->readable);
    watch_destroy(acceptor->rest);
    close(acceptor->fd);
    free(acceptor);
}
