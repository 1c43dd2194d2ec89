#include "orte/tools/watch/threads.h"

#include "opal/sys/files.h"
#include "opal/util/text.h"
#include "orte/libraries/waits.h"
#include "orte/odls/descendants.h"

/* Rising. `processes` may be NULL. */
static idset_t list_threads(pid_t rank, idset_t *processes)
{
    idset_t ids = {0};
    size_t count;
    pid_t *family = descendants_list(rank, &count);
    for (size_t i = 0; i < count; i++) {
        size_t thread_count;
        pid_t *threads = descendants_list_threads(family[i], &thread_count);
        for (size_t j = 0; j < thread_count; j++)
            idset_add(&ids, (uint32_t) threads[j]);
        if (processes)
            idset_add(processes, (uint32_t) family[i]);
        free(threads);
    }
    free(family);
    idset_sort(&ids);
    return ids;
}

/* schedstat has the time on a CPU, the time waiting for one, and how often it has got one. */
static bool read_counters(thread_t *thread)
{
    char *text = proc_file_read(thread->trace.pid, "schedstat", NULL), *at = text;
    thread->state = proc_status_read(thread->trace.pid).state;
    if (!text)
        return false;
    thread->cpu_nanoseconds = strtoull(at, &at, 10);
    strtoull(at, &at, 10);
    thread->runs = strtoull(at, &at, 10);
    free(text);
    return thread->runs > 0; /* a kernel that does not count gives zeroes */
}

static void add_thread(rank_t *rank, pid_t id)
{
    char *name = proc_file_read(id, "comm", NULL);
    thread_t *thread = APPEND(rank->threads, rank->count);
    *thread = (thread_t){.trace = {.manner = TRACE_GENTLY, .pid = id},
                         .only_serves = name && thread_only_serves(trim(name)),
                         .is_ignored = rank->count > 1 && name && thread_is_a_librarys(trim(name))};
    rank->is_unreadable |= !read_counters(thread);
    free(name);
}

rank_t rank_read(pid_t pid)
{
    rank_t rank = {.pid = pid};
    idset_t ids = list_threads(pid, &rank.processes);
    pid_t program = descendants_find_program(pid);
    add_thread(&rank, program);
    for (size_t i = 0; i < ids.count; i++)
        if ((pid_t) ids.items[i] != program)
            add_thread(&rank, (pid_t) ids.items[i]);
    idset_clear(&ids);
    return rank;
}

bool rank_update(rank_t *rank)
{
    idset_t ids = list_threads(rank->pid, NULL);
    bool is_same = ids.count == rank->count;
    for (thread_t *thread = rank->threads; is_same && thread < rank->threads + rank->count;
         thread++) {
        uint64_t runs = thread->runs, nanoseconds = thread->cpu_nanoseconds;
        is_same = ids_find(ids.items, ids.count, (uint32_t) thread->trace.pid);
        rank->is_unreadable |= !read_counters(thread);
        thread->cpu_seconds = (double) (thread->cpu_nanoseconds - nanoseconds) / 1e9;
        thread->has_run |= thread->runs != runs || thread->cpu_seconds > 0 || thread->state == 'R';
    }
    idset_clear(&ids);
    return is_same;
}
