#include "orte/pmi/compat/connections.h"

#include <poll.h>
#include <sys/stat.h>

struct pmix_connection {
    proc_t proc;
    int fd;
    ino_t inode; /* since the number is used again once libpmix has closed it */
};

static ino_t inode_of(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 ? status.st_ino : 0;
}

void connections_add(connections_t *connections, proc_t proc, int fd)
{
    *APPEND(connections->items, connections->count) =
        (struct pmix_connection){.proc = proc, .fd = fd, .inode = inode_of(fd)};
}

void connections_forget_job(connections_t *connections, uint32_t job)
{
    size_t kept = 0;
    for (size_t i = 0; i < connections->count; i++)
        if (connections->items[i].proc.job != job)
            connections->items[kept++] = connections->items[i];
    connections->count = kept;
}

bool connections_are_unread(const connections_t *connections, proc_t proc)
{
    for (size_t i = 0; i < connections->count; i++) {
        const struct pmix_connection *each = &connections->items[i];
        if (proc_compare(&each->proc, &proc) == 0 && inode_of(each->fd) == each->inode &&
            poll(&(struct pollfd){.fd = each->fd, .events = POLLRDHUP}, 1, 0) > 0)
            return true;
    }
    return false;
}
