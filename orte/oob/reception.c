#include "orte/oob/reception.h"

#include <unistd.h>

#include "opal/util/loop.h"
#include "orte/oob/acceptor.h"

struct reception {
    acceptor_t *acceptor;
    client_fn *admitted;
    void *context;
};

typedef struct {
    reception_t *reception;
    int fd;
    watch_t *readable;
} newcomer_t;

static void on_first_byte(void *context)
{
    newcomer_t *newcomer = context;
    watch_destroy(newcomer->readable);
    int fds[RENDEZVOUS_FDS];
    if (rendezvous_receive_stdio(newcomer->fd, fds))
        newcomer->reception->admitted(newcomer->reception->context, link_create(newcomer->fd), fds);
    else
        close(newcomer->fd);
    free(newcomer);
}

static void on_accepted(void *reception, int fd)
{
    if (!rendezvous_is_own_user(fd)) {
        close(fd);
        return;
    }
    newcomer_t *newcomer = NEW(newcomer_t);
    *newcomer = (newcomer_t){reception, fd, watch_fd(fd, EV_READ, on_first_byte, newcomer)};
}

reception_t *reception_open(const char *label, const token_t *launch, client_fn *admitted,
                            void *context)
{
    reception_t *reception = NEW(reception_t);
    int fd = rendezvous_listen(label, launch);
    *reception = (reception_t){fd >= 0 ? acceptor_create(fd, on_accepted, reception) : NULL,
                               admitted, context};
    return reception;
}

void reception_close(reception_t *reception)
{
    acceptor_destroy(reception->acceptor);
    reception->acceptor = NULL;
}
