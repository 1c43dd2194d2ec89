#include "orte/iof/stdin_passing.h"

#include <sys/socket.h>

#include "opal/sys/blocking.h"
#include "orte/net/rendezvous.h"

bool stdin_send(const token_t *launch, int input)
{
    int fd = rendezvous_connect_to(STDIN_LABEL, launch);
    bool sent = fd >= 0 && rendezvous_send_fds(fd, (int[]){input, input, input});
    fd_close(&fd);
    return sent;
}

int stdin_listen(const token_t *launch)
{
    return rendezvous_listen(STDIN_LABEL, launch);
}

int stdin_receive(int listener)
{
    int fds[RENDEZVOUS_FDS];
    for (int fd; (fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK)) >= 0;) {
        bool received = rendezvous_may_admit(fd) && rendezvous_receive_stdio(fd, fds);
        fd_close(&fd);
        for (int i = 1; received && i < RENDEZVOUS_FDS; i++)
            fd_close_later(&fds[i]);
        if (received)
            return fds[0];
    }
    return -1;
}
