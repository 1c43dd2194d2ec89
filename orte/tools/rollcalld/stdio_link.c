#include "orte/tools/rollcalld/stdio_link.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

#include "opal/sys/files.h"
#include "orte/mca/plm/base/bootstrap.h"
#include "orte/net/rendezvous.h"
#include "orte/net/stream.h"

link_t *stdio_link_open(loop_t *loop, int in, int out, public_key_t parent_key)
{
    link_opening_t opening = {.key = handshake_own_key()};
    randombytes_buf(opening.nonce, sizeof opening.nonce);
    char digits[2 * sizeof opening + 1];
    char *line =
        xasprintf("\n" STDIO_LINK_MARKER "%s\n",
                  sodium_bin2hex(digits, sizeof digits, (uint8_t *) &opening, sizeof opening));
    write_fully(out, line, strlen(line));
    free(line);
    link_t *link = stream_link_over(loop, in, out);
    link_seal(link, link_opening_seal(&opening, parent_key, ROLE_CHILD), false);
    return link;
}

char *daemon_socket_label(uint32_t daemon)
{
    return xasprintf("daemon/%u", daemon);
}

/* -1 with ECONNREFUSED if there is no such daemon. */
static int connect_to_daemon(const bootstrap_t *bootstrap)
{
    char *label = daemon_socket_label(bootstrap->first);
    int fd = rendezvous_connect_to(label, &bootstrap->running), error = errno;
    free(label);
    errno = error;
    return fd;
}

int stdio_link_lend(const message_t *bootstrap)
{
    int fd = connect_to_daemon(&bootstrap->bootstrap);
    if (fd < 0) {
        if (errno == ECONNREFUSED)
            fputs("\n" DAEMON_GONE "\n", stderr);
        return STATUS_RUNTIME;
    }
    frame_t request = message_encode(bootstrap);
    bool is_lent = rendezvous_send_fds(fd, (int[]){STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) &&
                   write_fully(fd, request.head->data, request.head->size);
    frame_unref(request);
    close(STDIN_FILENO);
    close(STDOUT_FILENO);
    poll((struct pollfd[]){{fd, .events = POLLIN}, {.fd = STDERR_FILENO}}, 2, -1);
    close(fd);
    return is_lent ? 0 : STATUS_RUNTIME;
}
