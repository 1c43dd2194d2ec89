#include "orte/odls/descendants.h"

#include <unistd.h>

#include "opal/sys/files.h"
#include "opal/util/text.h"

pid_t *descendants_list(pid_t pid, size_t *count)
{
    pid_t *family = NULL;
    *count = 0;
    *APPEND(family, *count) = pid;
    for (size_t i = 0; i < *count; i++) {
        strv_t lists = find_files(xasprintf("/proc/%d/task/*/children", family[i]));
        for (size_t j = 0; j < lists.count; j++) {
            char *list = file_read(lists.items[j], NULL), *at = list;
            for (pid_t child; at && (child = (pid_t) strtol(at, &at, 10)) > 0;)
                *APPEND(family, *count) = child;
            free(list);
        }
        strv_clear(&lists);
    }
    return family;
}

pid_t *descendants_list_threads(pid_t pid, size_t *count)
{
    strv_t folders = find_files(xasprintf("/proc/%d/task/*", pid));
    pid_t *threads = NEW_ARRAY(pid_t, folders.count);
    for (*count = 0; *count < folders.count; ++*count)
        threads[*count] = (pid_t) strtol(basename(folders.items[*count]), NULL, 10);
    strv_clear(&folders);
    return threads;
}

static bool communicates(pid_t pid)
{
    char *maps = proc_file_read(pid, "maps", NULL);
    bool has =
        maps && (strstr(maps, "/libmpi") || strstr(maps, "/libpmix") || strstr(maps, "/libtorch"));
    free(maps);
    return has;
}

/* Container runtimes stay as the program's parents, and as the servers of its image. Apptainer's
 * are starter and appinit. */
static bool is_outside_runtime(pid_t pid)
{
    static const char *const runtimes[] = {"bwrap",   "ch-run", "unshare",     "starter*",
                                           "appinit", "sinit",  "squashfuse*", "fuse-overlayfs",
                                           "fuse2fs", NULL};
    char *name = proc_file_read(pid, "comm", NULL);
    bool is_outside = name && !env_entry_matches_any(trim(name), runtimes);
    free(name);
    return is_outside;
}

static pid_t find_first(const pid_t *pids, size_t count, bool (*suits)(pid_t))
{
    for (size_t i = 0; i < count; i++)
        if (suits(pids[i]))
            return pids[i];
    return 0;
}

pid_t descendants_find_program(pid_t pid)
{
    size_t count;
    pid_t *family = descendants_list(pid, &count);
    pid_t program = count > 1 ? find_first(family, count, communicates) : pid;
    program = program ? program : find_first(family, count, is_outside_runtime);
    free(family);
    return program ? program : pid;
}

static activity_t activity_of(char letter)
{
    return letter == 'D'                    ? ACTIVITY_DISK_WAIT
           : letter == 'T' || letter == 't' ? ACTIVITY_STOPPED
           : letter == 'R'                  ? ACTIVITY_RUNNING
                                            : ACTIVITY_SLEEPING;
}

static void add_usage(usage_t *usage, pid_t pid)
{
    enum { STATE = 0, FIRST_TIME = 11, LAST_TIME = 14, RESIDENT_PAGES = 21 }; /* after the name */
    char *stat = proc_file_read(pid, "stat", NULL);
    strv_t fields = strv_split(stat && strrchr(stat, ')') ? strrchr(stat, ')') + 1 : "", " ");
    if (fields.count > RESIDENT_PAGES) {
        usage->activity = MAX(usage->activity, activity_of(*fields.items[STATE]));
        for (size_t i = FIRST_TIME; i <= LAST_TIME; i++)
            usage->cpu_seconds += strtod(fields.items[i], NULL) / (double) sysconf(_SC_CLK_TCK);
        usage->rss_kb +=
            strtoull(fields.items[RESIDENT_PAGES], NULL, 10) * (uint64_t) getpagesize() / 1024;
    }
    strv_clear(&fields);
    free(stat);
}

usage_t descendants_measure(pid_t pid)
{
    usage_t usage = {0};
    size_t count;
    pid_t *family = descendants_list(pid, &count);
    for (size_t i = 0; i < count; i++)
        add_usage(&usage, family[i]);
    free(family);
    return usage;
}
