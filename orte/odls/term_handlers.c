#include "orte/odls/term_handlers.h"

#include <dirent.h>
#include <signal.h>
#include <unistd.h>

#include "opal/sys/files.h"
#include "opal/util/text.h"

static bool contains(pids_t pids, pid_t pid)
{
    for (size_t i = 0; i < pids.count; i++)
        if (pids.items[i] == pid)
            return true;
    return false;
}

static bool is_handler(pid_t pid, bool was_one)
{
    proc_status_t status = proc_status_read(pid);
    bool lives = status.state && status.state != 'Z';
    return lives && (was_one || !signal_mask_has(status.ignored, SIGTERM));
}

static pids_t find(pids_t groups, pids_t earlier, bool counts_all)
{
    pids_t found = {0};
    DIR *everyone = opendir("/proc");
    if (!everyone)
        return found;
    for (const struct dirent *entry; (entry = readdir(everyone));) {
        pid_t pid = (pid_t) strtol(entry->d_name, NULL, 10);
        if (pid > 0 && (contains(groups, getpgid(pid)) || contains(groups, pid)) &&
            is_handler(pid, counts_all || contains(earlier, pid)))
            *APPEND(found.items, found.count) = pid;
    }
    closedir(everyone);
    return found;
}

pids_t term_handlers_find(pids_t groups, bool is_too_late)
{
    return find(groups, (pids_t){0}, is_too_late);
}

bool term_handlers_remain(pids_t groups, pids_t found)
{
    pids_t left = find(groups, found, false);
    free(left.items);
    return left.count > 0;
}
