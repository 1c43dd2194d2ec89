#include "orte/odls/strays.h"

#include <signal.h>
#include <unistd.h>

#include "opal/sys/files.h"
#include "opal/util/text.h"

static bool proc_file_holds(pid_t pid, const char *name, const char *text)
{
    size_t size;
    char *contents = proc_file_read(pid, name, &size);
    bool holds = contents && memmem(contents, size + 1, text, strlen(text) + 1);
    free(contents);
    return holds;
}

bool process_has_variable(pid_t pid, const char *entry)
{
    return proc_file_holds(pid, "environ", entry);
}

static bool is_ours(const strays_t *strays, pid_t pid)
{
    if (strays->marker)
        return process_has_variable(pid, strays->marker);
    /* A master that ssh left for ControlPersist may be carrying the user's other sessions. */
    return !proc_file_holds(pid, "cmdline", " [mux]") &&
           !proc_file_holds(pid, "comm", SUPERVISOR_NAME "\n");
}

static bool warn_once(strays_t *strays, pid_t pid)
{
    pid_t group = getpgid(pid);
    for (size_t i = 0; i < strays->warned_group_count; i++)
        if (strays->warned_groups[i] == group)
            return false;
    for (size_t i = 0; i < strays->warned_count; i++)
        if (strays->warned[i] == pid)
            return false;
    *APPEND(strays->warned, strays->warned_count) = pid;
    return true;
}

size_t strays_signal(strays_t *strays, int number)
{
    size_t count, ours = 0;
    pid_t *pids = children_strays(&count);
    for (size_t i = 0; i < count; i++) {
        if (!is_ours(strays, pids[i]))
            continue;
        ours++;
        if (number == 0 || (number == SIGTERM && !warn_once(strays, pids[i])))
            continue;
        child_signal(pids[i], number);
        if (number == SIGTERM)
            child_signal(pids[i], SIGCONT);
    }
    free(pids);
    return ours;
}

void strays_clear(strays_t *strays)
{
    free(strays->warned);
    free(strays->warned_groups);
}
