#include "orte/odls/deaths.h"

#include <signal.h>
#include <sys/stat.h>
#include <time.h>

#include "opal/sys/files.h"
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

static oom_kills_t later_of(oom_kills_t a, oom_kills_t b)
{
    return (oom_kills_t){.in_cgroup = MAX(a.in_cgroup, b.in_cgroup),
                         .on_host = MAX(a.on_host, b.on_host)};
}

void oom_sample(oom_ledger_t *ledger, oom_kills_t count(void), double now)
{
    if (now - ledger->sampled_at >= OOM_SAMPLE_SECONDS)
        *ledger = (oom_ledger_t){.spent = later_of(ledger->spent, ledger->sampled),
                                 .sampled = count(),
                                 .sampled_at = now};
}

const char *oom_claim(oom_ledger_t *ledger, oom_kills_t before, oom_kills_t now)
{
    oom_kills_t spent = later_of(ledger->spent, before);
    bool in_cgroup = now.in_cgroup > spent.in_cgroup, on_host = now.on_host > spent.on_host;
    if (!in_cgroup && !on_host)
        return NULL;
    ledger->spent =
        (oom_kills_t){.in_cgroup = spent.in_cgroup + in_cgroup, .on_host = spent.on_host + on_host};
    return in_cgroup ? "the kernel killed it, out of memory"
                     : "probably out of memory, as the kernel has killed a process there for that";
}

/* Of the kernel's specifiers only the pid is filled in; the others match anything. */
static char *core_glob(const char *pattern, pid_t pid, const char *wdir)
{
    char *uses_pid = file_read("/proc/sys/kernel/core_uses_pid", NULL);
    draft_t draft;
    FILE *out = draft_open(&draft);
    for (const char *at = *pattern == '/' ? "" : wdir; *at; at++)
        fprintf(out, "%s%c%s", strchr("*?[\\", *at) ? "\\" : "", *at, at[1] ? "" : "/");
    for (const char *at = pattern; *at; at++) {
        if (*at != '%' || !at[1])
            fputc(*at, out);
        else if (*++at == 'p')
            fprintf(out, "%d", pid);
        else
            fputc('*', out);
    }
    if (uses_pid && *uses_pid == '1' && !strstr(pattern, "%p"))
        fprintf(out, ".%d", pid);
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

char *core_locate(pid_t pid, const char *wdir)
{
    char *text = file_read("/proc/sys/kernel/core_pattern", NULL), *words;
    const char *pattern = text ? trim(text) : "core";
    strv_t paths = *pattern == '|' ? (strv_t){0} : find_files(core_glob(pattern, pid, wdir));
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

bool signal_is_fault(int number)
{
    return number == SIGSEGV || number == SIGBUS || number == SIGILL || number == SIGFPE ||
           number == SIGABRT || number == SIGTRAP || number == SIGSYS;
}

/* Reading "stat" waits while the process is in exec, which a hung file can hold up. "statm" never
 * waits, and shows whether the memory has gone, as it does before the descriptors close. The flag
 * is still needed, since a main thread that has called pthread_exit has no memory either. */
bool death_is_under_way(pid_t pid)
{
    enum { FLAGS = 6, PF_SIGNALED = 0x400 }; /* the field is counted from after the name */
    char *sizes = proc_file_read(pid, "statm", NULL);
    char *stat = sizes && after_prefix(sizes, "0 ") ? proc_file_read(pid, "stat", NULL) : NULL;
    const char *name_end = stat ? strrchr(stat, ')') : NULL;
    strv_t fields = strv_split(name_end ? name_end + 1 : "", " ");
    bool is_dying = fields.count > FLAGS && strtoul(fields.items[FLAGS], NULL, 10) & PF_SIGNALED;
    strv_clear(&fields);
    free(stat);
    free(sizes);
    return is_dying;
}
