#include "orte/odls/deaths.h"

#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>

#include "opal/util/files.h"
#include "opal/util/text.h"

static uint64_t read_oom_kills(const char *path)
{
    char *text = file_read(path, NULL);
    const char *line = text ? strstr(text, "\noom_kill ") : NULL;
    uint64_t count = line ? strtoull(strchr(line, ' '), NULL, 10) : 0;
    free(text);
    return count;
}

/* Version 1 has a line for its memory controller, and version 2 one that starts with "0::". */
static char *find_memory_events(void)
{
    char *text = file_read("/proc/self/cgroup", NULL);
    const char *first = text ? strstr(text, ":memory:") : NULL,
               *second = text ? strstr(text, "0::") : NULL,
               *group = first || second ? strchr(first ? first : second, '/') : NULL;
    char *path = group ? xasprintf("/sys/fs/cgroup%s%.*s/%s", first ? "/memory" : "",
                                   (int) strcspn(group, "\n"), group,
                                   first ? "memory.oom_control" : "memory.events")
                       : xstrdup("");
    free(text);
    return path;
}

oom_kills_t oom_kills_count(void)
{
    char *path = find_memory_events();
    oom_kills_t kills = {read_oom_kills(path), read_oom_kills("/proc/vmstat")};
    free(path);
    return kills;
}

static char *explain_kill(oom_kills_t before)
{
    oom_kills_t now = oom_kills_count();
    if (now.in_cgroup > before.in_cgroup)
        return xstrdup("the kernel killed it, out of memory");
    return now.on_host > before.on_host
               ? xstrdup(
                     "probably out of memory, as the kernel has killed a process there for that")
               : NULL;
}

/* Of the kernel's specifiers only the pid is filled in; the others match anything. */
static char *core_glob(const char *pattern, const death_t *death)
{
    char *uses_pid = file_read("/proc/sys/kernel/core_uses_pid", NULL);
    draft_t draft;
    FILE *out = draft_open(&draft);
    for (const char *at = *pattern == '/' ? "" : death->wdir; *at; at++)
        fprintf(out, "%s%c%s", strchr("*?[\\", *at) ? "\\" : "", *at, at[1] ? "" : "/");
    for (const char *at = pattern; *at; at++) {
        if (*at != '%' || !at[1])
            fputc(*at, out);
        else if (*++at == 'p')
            fprintf(out, "%d", death->pid);
        else
            fputc('*', out);
    }
    if (uses_pid && *uses_pid == '1' && !strstr(pattern, "%p"))
        fprintf(out, ".%d", death->pid);
    free(uses_pid);
    return draft_close(&draft);
}

/* NULL if all are left from earlier crashes. */
static const char *newest_of(const strv_t *paths)
{
    const char *newest = NULL;
    enum { FRESH_SECONDS = 60 }; /* allows for a file server's clock */
    struct stat best = {.st_mtime = time(NULL) - FRESH_SECONDS}, status;
    for (size_t i = 0; i < paths->count; i++) {
        if (stat(paths->items[i], &status) == 0 && status.st_mtime >= best.st_mtime) {
            best = status;
            newest = paths->items[i];
        }
    }
    return newest;
}

static char *locate_core(const death_t *death)
{
    char *text = file_read("/proc/sys/kernel/core_pattern", NULL), *words;
    const char *pattern = text ? trim(text) : "core";
    strv_t paths = *pattern == '|' ? (strv_t){0} : find_files(core_glob(pattern, death));
    if (*pattern == '|')
        words =
            xasprintf("its core was handed to %.*s", (int) strcspn(pattern + 1, " "), pattern + 1);
    else if (newest_of(&paths))
        words = xasprintf("its core is %s", newest_of(&paths));
    else
        words = xasprintf(
            "its core was dumped as \"%s\" (kernel.core_pattern), from the folder that it was in",
            pattern);
    strv_clear(&paths);
    free(text);
    return words;
}

static bool dumps_core(int number)
{
    return number == SIGSEGV || number == SIGBUS || number == SIGILL || number == SIGFPE ||
           number == SIGABRT || number == SIGTRAP || number == SIGSYS;
}

/* A wrapper script passes the SIGKILL of its program on as a status. */
char *death_explain(const death_t *death)
{
    int status = death->wait_status;
    if (WIFSIGNALED(status) ? WTERMSIG(status) == SIGKILL
                            : WEXITSTATUS(status) == STATUS_SIGNAL_BASE + SIGKILL)
        return explain_kill(death->kills_before);
    if (!WIFSIGNALED(status))
        return NULL;
    if (WCOREDUMP(status))
        return locate_core(death);
    return !dumps_core(WTERMSIG(status))
               ? NULL
               : xstrdup(death->core_limit == 0 ? "no core was dumped (ulimit -c is 0)"
                                                : "no core was dumped");
}
