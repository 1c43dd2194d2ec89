#include "orte/head/fleet/file_calls.h"

#include "opal/sys/children.h"

#include <errno.h>

#define STUCK_SECONDS 1.0

typedef struct entry {
    file_calls_t *all;
    call_t *call;
    void *owner;
    struct entry *prev, *next;
} entry_t;

struct file_calls {
    loop_t *loop;
    const char *host_name;
    connection_t *connection;
    double warn_after;
    watch_t *reminder;
    entry_t *entries; /* the oldest first */
};

typedef struct {
    const call_type_t *type;
    void *data;
} wrapped_t;

static void work(void *context)
{
    const wrapped_t *wrapped = context;
    wrapped->type->work(wrapped->data);
}

static void done(void *owner, void *context)
{
    entry_t *entry = owner;
    const wrapped_t *wrapped = context;
    DL_DELETE(entry->all->entries, entry);
    wrapped->type->done(entry->owner, wrapped->data);
    free(entry);
}

static void release(void *context)
{
    wrapped_t *wrapped = context;
    wrapped->type->release(wrapped->data);
    free(wrapped);
}

const char *file_calls_stuck_path(const file_calls_t *calls)
{
    const char *path = NULL;
    for (const entry_t *entry = calls->entries; entry && !path; entry = entry->next)
        path = call_stuck_path(entry->call, STUCK_SECONDS);
    return path;
}

static bool tell_if_stuck(const file_calls_t *calls)
{
    const char *path = file_calls_stuck_path(calls);
    if (path)
        connection_tell(calls->connection,
                        "%s: the job is stuck on %s, whose file system does not answer",
                        calls->host_name, path);
    return path != NULL;
}

/* A call that is only slow is looked at again. */
static void on_reminder(void *context)
{
    const file_calls_t *calls = context;
    if (!tell_if_stuck(calls) && calls->entries)
        timer_set(calls->reminder, STUCK_SECONDS);
}

bool file_calls_start(file_calls_t *calls, const call_type_t *type, void *data, void *owner,
                      problem_t *problem)
{
    static const call_type_t wrapper = {.work = work, .done = done, .release = release};
    entry_t *entry = xmemdup(&(entry_t){.all = calls, .owner = owner}, sizeof *entry);
    entry->call = call_start(calls->loop, &wrapper,
                             xmemdup(&(wrapped_t){type, data}, sizeof(wrapped_t)), entry);
    if (!entry->call) {
        problem_set(problem, STATUS_RUNTIME, "cannot start a thread on %s: %s", calls->host_name,
                    child_error_text(errno));
        free(entry);
        return false;
    }
    if (!calls->entries && calls->warn_after > 0)
        timer_set(calls->reminder, calls->warn_after);
    DL_APPEND(calls->entries, entry);
    return true;
}

void file_calls_abandon(file_calls_t *calls)
{
    tell_if_stuck(calls);
    entry_t *entry, *next;
    DL_FOREACH_SAFE (calls->entries, entry, next) {
        call_abandon(entry->call);
        free(entry);
    }
    calls->entries = NULL;
}

file_calls_t *file_calls_create(loop_t *loop, const char *host_name, connection_t *connection,
                                double warn_after)
{
    file_calls_t *calls = NEW(file_calls_t);
    *calls = (file_calls_t){.loop = loop,
                            .host_name = host_name,
                            .connection = connection,
                            .warn_after = warn_after,
                            .reminder = watch_timer(loop, on_reminder, calls)};
    return calls;
}

void file_calls_destroy(file_calls_t *calls)
{
    file_calls_abandon(calls);
    watch_destroy(calls->reminder);
    free(calls);
}
