#include "orte/head/fleet/names.h"

#include "opal/util/containers.h"

typedef struct {
    requester_t requester;
    uint32_t session;
    proc_t proc;
} asker_t;

typedef struct {
    char *key;
    bytes_t *value;
    asker_t publisher;
    bool until_read;
    UT_hash_handle hh;
} published_t;

typedef struct lookup {
    names_t *names;
    asker_t asker;
    strv_t keys;
    watch_t *deadline;
    struct lookup *prev, *next;
} lookup_t;

struct names {
    overlay_t *overlay;
    const jobs_t *jobs;
    published_t *table;
    lookup_t *waiting;
};

void names_destroy(names_t *names)
{
    free(names);
}

static published_t *find(const names_t *names, const char *key)
{
    published_t *name;
    HASH_FIND_STR(names->table, key, name);
    return name;
}

static void withdraw(names_t *names, published_t *name)
{
    HASH_DEL(names->table, name);
    bytes_unref(name->value);
    free(name->key);
    free(name);
}

static void end_lookup(lookup_t *lookup, const reply_t *reply)
{
    overlay_reply(lookup->names->overlay, lookup->asker.requester, reply);
    DL_DELETE(lookup->names->waiting, lookup);
    watch_destroy(lookup->deadline);
    strv_clear(&lookup->keys);
    free(lookup);
}

static void try_lookup(lookup_t *lookup, bool may_wait)
{
    names_t *names = lookup->names;
    reply_t reply = {0};
    for (size_t i = 0; i < lookup->keys.count; i++) {
        const published_t *name = find(names, lookup->keys.items[i]);
        if (name)
            *APPEND(reply.names, reply.name_count) = (name_t){.key = lookup->keys.items[i],
                                                              .value = span_of(name->value),
                                                              .owner = name->publisher.proc};
    }
    if (reply.name_count == lookup->keys.count || !may_wait) {
        strv_t keys = lookup->keys;
        lookup->keys = (strv_t){0};
        reply.status = reply.name_count > 0 ? REPLY_OK : REPLY_NOT_FOUND;
        end_lookup(lookup, &reply);
        for (size_t i = 0; i < keys.count; i++) {
            published_t *name = find(names, keys.items[i]);
            if (name && name->until_read)
                withdraw(names, name);
        }
        strv_clear(&keys);
    }
    free(reply.names);
}

static void on_deadline(void *lookup)
{
    end_lookup(lookup, &(reply_t){.status = REPLY_TIMED_OUT});
}

/* False if the rank's job has gone, and then its request has been failed. */
static bool identify(const names_t *names, const message_t *message, asker_t *asker)
{
    const running_job_t *job = jobs_find(names->jobs, message->job);
    if (job)
        *asker = (asker_t){.requester = requester_of(message),
                           .session = job->owner->session,
                           .proc = {message->job, message->names.rank}};
    else
        overlay_reply(names->overlay, requester_of(message), &(reply_t){.status = REPLY_FAILED});
    return job != NULL;
}

static void on_lookup(void *context, message_t *message)
{
    names_t *names = context;
    const names_request_t *request = &message->names;
    asker_t asker;
    if (!identify(names, message, &asker))
        return;
    lookup_t *lookup = NEW(lookup_t);
    *lookup =
        (lookup_t){.names = names,
                   .asker = asker,
                   .deadline = watch_timer(overlay_loop(names->overlay), on_deadline, lookup)};
    for (size_t i = 0; i < request->count; i++)
        strv_add(&lookup->keys, request->items[i].key);
    DL_APPEND(names->waiting, lookup);
    if (request->seconds > 0)
        timer_set(lookup->deadline, request->seconds);
    try_lookup(lookup, request->waits);
}

static void on_publish(void *context, message_t *message)
{
    names_t *names = context;
    const names_request_t *request = &message->names;
    asker_t asker;
    if (!identify(names, message, &asker))
        return;
    reply_t reply = {.status = REPLY_OK};
    for (size_t i = 0; i < request->count; i++) {
        const name_t *item = &request->items[i];
        if (find(names, item->key)) {
            reply.status = REPLY_DUPLICATE;
            continue;
        }
        published_t *name = NEW(published_t);
        *name = (published_t){.key = xstrdup(item->key),
                              .value = bytes_copy(item->value.data, item->value.size),
                              .publisher = asker,
                              .until_read = request->until_read};
        HASH_ADD_KEYPTR(hh, names->table, name->key, strlen(name->key), name);
    }
    overlay_reply(names->overlay, asker.requester, &reply);
    lookup_t *lookup, *next;
    DL_FOREACH_SAFE (names->waiting, lookup, next)
        try_lookup(lookup, true);
}

static bool is_meant(const published_t *name, proc_t asker, const names_request_t *request)
{
    bool is_named = request->count == 0 && name->publisher.proc.rank == asker.rank;
    for (size_t i = 0; i < request->count; i++)
        is_named |= strcmp(request->items[i].key, name->key) == 0;
    return is_named && name->publisher.proc.job == asker.job;
}

static void on_unpublish(void *context, message_t *message)
{
    names_t *names = context;
    const names_request_t *request = &message->names;
    asker_t asker;
    if (!identify(names, message, &asker))
        return;
    reply_t reply = {.status = request->count == 0 ? REPLY_OK : REPLY_NOT_FOUND};
    published_t *name, *next;
    HASH_ITER (hh, names->table, name, next) {
        if (is_meant(name, asker.proc, request)) {
            withdraw(names, name);
            reply.status = REPLY_OK;
        }
    }
    overlay_reply(names->overlay, asker.requester, &reply);
}

names_t *names_create(overlay_t *overlay, const jobs_t *jobs)
{
    static const handler_t messages[] = {
        {MSG_PUBLISH, on_publish}, {MSG_LOOKUP, on_lookup}, {MSG_UNPUBLISH, on_unpublish}, {0}};
    names_t *names = xmemdup(&(names_t){.overlay = overlay, .jobs = jobs}, sizeof *names);
    overlay_listen(overlay, messages, names);
    return names;
}

void names_print_waiting(const names_t *names, uint32_t job, FILE *out)
{
    for (const lookup_t *lookup = names->waiting; lookup; lookup = lookup->next)
        if (lookup->asker.proc.job == job)
            fprintf(out,
                    "  lookup: rank %u is waiting for another job to connect, accept or publish\n",
                    lookup->asker.proc.rank);
}

void names_forget_session(names_t *names, uint32_t session)
{
    published_t *name, *next_name;
    HASH_ITER (hh, names->table, name, next_name)
        if (name->publisher.session == session)
            withdraw(names, name);
    lookup_t *lookup, *next;
    DL_FOREACH_SAFE (names->waiting, lookup, next)
        if (lookup->asker.session == session)
            end_lookup(lookup, &(reply_t){.status = REPLY_FAILED});
}
