#include "orte/features/singinit/ancestors.h"

#include <unistd.h>

#include "opal/sys/files.h"
#include "opal/util/text.h"

/* The socket's name as a link in /proc/PID/fd shows it, or NULL. Caller frees. */
static char *find_listener(uint32_t port)
{
    enum { INODE_COLUMN = 8 };
    char *table = file_read("/proc/net/tcp", NULL);
    char *listening = xasprintf(":%04X 00000000:0000 0A ", port);
    char *row = table ? strstr(table, listening) : NULL;
    if (row)
        row[strcspn(row, "\n")] = '\0';
    strv_t columns = strv_split(row ? row : "", " ");
    char *name =
        columns.count > INODE_COLUMN ? xasprintf("socket:[%s]", columns.items[INODE_COLUMN]) : NULL;
    strv_clear(&columns);
    free(listening);
    free(table);
    return name;
}

static bool has_open(pid_t pid, const char *name)
{
    strv_t links = find_files(xasprintf("/proc/%d/fd/*", pid));
    bool is_found = false;
    for (size_t i = 0; i < links.count && !is_found; i++) {
        char target[64] = {0};
        is_found =
            readlink(links.items[i], target, sizeof target - 1) > 0 && same_text(target, name);
    }
    strv_clear(&links);
    return is_found;
}

/* Nearer ancestors that have the socket have only inherited it. */
pid_t ancestor_listening_on(uint32_t port)
{
    char *socket = find_listener(port);
    pid_t furthest = 0;
    for (pid_t pid = getppid(); pid > 0; pid = proc_status_read(pid).parent)
        if (socket && has_open(pid, socket))
            furthest = pid;
    free(socket);
    return furthest;
}

bool is_ancestor(pid_t pid)
{
    for (pid_t ancestor = getppid(); ancestor > 0; ancestor = proc_status_read(ancestor).parent)
        if (ancestor == pid)
            return true;
    return false;
}
