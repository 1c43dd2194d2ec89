#include "orte/net/rendezvous.h"

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "opal/sys/files.h"
#include "opal/util/loop.h"
#include "opal/util/text.h"

typedef union {
    struct cmsghdr header;
    char space[CMSG_SPACE(RENDEZVOUS_FDS * sizeof(int))];
} control_t;

static socklen_t make_address(struct sockaddr_un *address, const char *name)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    size_t length = strnlen(name, sizeof address->sun_path - 1);
    memcpy(address->sun_path + 1, name, length);
    return (socklen_t) (offsetof(struct sockaddr_un, sun_path) + 1 + length);
}

static char *make_name(const char *label, const token_t *launch)
{
    /* Every user can read the name, and the launch's id helps to keep them out of its PMIx port. */
    uint8_t digest[crypto_generichash_BYTES_MIN];
    token_t key;
    crypto_generichash(digest, sizeof digest, (const uint8_t *) launch->text, sizeof launch->text,
                       NULL, 0);
    sodium_bin2hex(key.text, sizeof key.text, digest, sizeof key.text / 2);
    return xasprintf("rollcall/%u/%s/%s", geteuid(), label, key.text);
}

int rendezvous_connect_to(const char *label, const token_t *launch)
{
    char *name = make_name(label, launch);
    int fd = rendezvous_connect(name);
    free(name);
    return fd;
}

int rendezvous_listen(const char *label, const token_t *launch)
{
    char *name = make_name(label, launch);
    struct sockaddr_un address;
    socklen_t length = make_address(&address, name);
    free(name);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (bind(fd, (struct sockaddr *) &address, length) != 0 || listen(fd, SOMAXCONN) != 0)
        fd_close(&fd);
    return fd;
}

/* Takes `wanted`. */
static strv_t find_names(char *wanted)
{
    strv_t names = {0};
    char *table = file_read("/proc/net/unix", NULL);
    for (const char *at = table; at && (at = strstr(at, wanted));) {
        at += strlen(" @");
        char *name = xstrndup(at, strcspn(at, "\n"));
        if (!strv_contains(&names, name)) /* accepted sockets are listed under the same name */
            strv_add(&names, name);
        free(name);
    }
    free(wanted);
    free(table);
    return names;
}

strv_t rendezvous_find(const char *prefix)
{
    return find_names(xasprintf(" @rollcall/%u/%s", geteuid(), prefix));
}

strv_t rendezvous_find_everybodys(void)
{
    return find_names(xstrdup(" @rollcall/"));
}

uid_t rendezvous_owner(const char *name)
{
    return (uid_t) strtoul(name + strlen("rollcall/"), NULL, 10);
}

static bool is_user(int fd, uid_t user)
{
    struct ucred peer;
    return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0 &&
           peer.uid == user;
}

bool rendezvous_may_admit(int fd)
{
    return is_user(fd, geteuid()) || is_user(fd, 0);
}

int rendezvous_connect(const char *name)
{
    struct sockaddr_un address;
    socklen_t length = make_address(&address, name);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){.tv_sec = 2}, sizeof(struct timeval));
    if (connect(fd, (struct sockaddr *) &address, length) != 0 ||
        !is_user(fd, rendezvous_owner(name)))
        fd_close(&fd);
    return fd;
}

static struct msghdr make_header(struct iovec *byte, control_t *control)
{
    return (struct msghdr){.msg_iov = byte,
                           .msg_iovlen = 1,
                           .msg_control = control,
                           .msg_controllen = sizeof *control};
}

static bool send_first_byte(int fd, const int fds[RENDEZVOUS_FDS], bool brings_job)
{
    size_t size = RENDEZVOUS_FDS * sizeof *fds;
    control_t control = {.space = {0}};
    control.header = (struct cmsghdr){
        .cmsg_len = CMSG_LEN(size), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(&control.header), fds, size);
    struct iovec byte = {.iov_base = &brings_job, .iov_len = 1};
    struct msghdr header = make_header(&byte, &control);
    return sendmsg(fd, &header, MSG_NOSIGNAL) == 1;
}

bool rendezvous_send_stdio(int fd)
{
    return send_first_byte(fd, (int[]){STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}, true);
}

bool rendezvous_send_fds(int fd, const int fds[RENDEZVOUS_FDS])
{
    return send_first_byte(fd, fds, false);
}

bool rendezvous_brings_job(int fd)
{
    char byte;
    return recv(fd, &byte, 1, MSG_PEEK) == 1 && byte;
}

bool rendezvous_receive_stdio(int fd, int fds[RENDEZVOUS_FDS])
{
    control_t control = {.space = {0}};
    struct iovec byte = {.iov_base = &(char){0}, .iov_len = 1};
    struct msghdr header = make_header(&byte, &control);
    if (recvmsg(fd, &header, MSG_CMSG_CLOEXEC) != 1 || !CMSG_FIRSTHDR(&header) ||
        control.header.cmsg_type != SCM_RIGHTS)
        return false;
    size_t count = MIN((control.header.cmsg_len - CMSG_LEN(0)) / sizeof(int), RENDEZVOUS_FDS);
    memcpy(fds, CMSG_DATA(&control.header), count * sizeof(int));
    for (size_t i = 0; count < RENDEZVOUS_FDS && i < count; i++)
        fd_close(&fds[i]);
    return count == RENDEZVOUS_FDS;
}
