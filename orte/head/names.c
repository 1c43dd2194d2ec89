/* The names that ranks publish and look up. All jobs under one head see the same ones, and a name
 * lasts until it is withdrawn or its mpirun ends. */
#include "orte/head/state.h"

typedef struct {
    char *key;
    bytes_t *value;
    proc_t owner;
    uint32_t session;
    bool until_read;
    UT_hash_handle hh;
} name_t;

typedef struct {
    head_t *head;
    uint32_t daemon, ticket, session;
    proc_t proc;
} asker_t;

typedef struct lookup {
    asker_t asker;
    strv_t keys;
    watch_t *deadline;
    struct lookup *prev, *next;
} lookup_t;

struct names {
    name_t *table;
    lookup_t *waiting;
};

static name_t *find(const names_t *names, const char *key)
{
    name_t *name;
    HASH_FIND_STR(names->table, key, name);
    return name;
}

static void withdraw(names_t *names, name_t *name)
{
    HASH_DEL(names->table, name);
    bytes_unref(name->value);
    free(name->key);
    free(name);
}

static void answer(const asker_t *asker, reply_t status, packer_t *data)
{
    head_reply(asker->head, asker->daemon, asker->ticket, status, data);
}

static void end_lookup(lookup_t *lookup, reply_t status, packer_t *data)
{
    answer(&lookup->asker, status, data);
    DL_DELETE(lookup->asker.head->names->waiting, lookup);
    watch_destroy(lookup->deadline);
    strv_clear(&lookup->keys);
    free(lookup);
}

static void try_lookup(lookup_t *lookup, bool may_wait)
{
    names_t *names = lookup->asker.head->names;
    uint32_t found = 0;
    for (size_t i = 0; i < lookup->keys.count; i++)
        found += find(names, lookup->keys.items[i]) != NULL;
    if (found < lookup->keys.count && may_wait)
        return;
    packer_t data = {0};
    pack_u32(&data, found);
    for (size_t i = 0; i < lookup->keys.count; i++) {
        name_t *name = find(names, lookup->keys.items[i]);
        if (!name)
            continue;
        proc_pack(&data, name->owner);
        pack_text(&data, name->key);
        pack_blob(&data, name->value->data, name->value->size);
        if (name->until_read)
            withdraw(names, name);
    }
    end_lookup(lookup, found > 0 ? REPLY_OK : REPLY_NOT_FOUND, &data);
}

static void on_deadline(void *lookup)
{
    end_lookup(lookup, REPLY_TIMED_OUT, NULL);
}

static void take_lookup(const asker_t *asker, unpacker_t *in)
{
    bool may_wait = unpack_u8(in);
    double seconds = unpack_seconds(in);
    lookup_t *lookup = NEW(lookup_t);
    *lookup = (lookup_t){
        .asker = *asker, .keys = unpack_strv(in), .deadline = watch_timer(on_deadline, lookup)};
    DL_APPEND(asker->head->names->waiting, lookup);
    if (seconds > 0)
        timer_set(lookup->deadline, seconds);
    try_lookup(lookup, may_wait);
}

static void take_publish(const asker_t *asker, unpacker_t *in)
{
    names_t *names = asker->head->names;
    bool until_read = unpack_u8(in);
    reply_t status = REPLY_OK;
    for (uint32_t count = unpack_count(in, 9); count > 0; count--) {
        const char *key = unpack_text(in);
        span_t value = unpack_blob(in);
        if (find(names, key)) {
            status = REPLY_DUPLICATE;
            continue;
        }
        name_t *name = NEW(name_t);
        *name = (name_t){.key = xstrdup(key),
                         .value = bytes_copy(value.data, value.size),
                         .owner = asker->proc,
                         .session = asker->session,
                         .until_read = until_read};
        HASH_ADD_KEYPTR(hh, names->table, name->key, strlen(key), name);
    }
    answer(asker, status, NULL);
    lookup_t *lookup, *next;
    DL_FOREACH_SAFE (names->waiting, lookup, next)
        try_lookup(lookup, true);
}

static void take_unpublish(const asker_t *asker, unpacker_t *in)
{
    strv_t keys = unpack_strv(in);
    bool found = keys.count == 0;
    name_t *name, *next;
    HASH_ITER (hh, asker->head->names->table, name, next) {
        if (name->owner.job == asker->proc.job &&
            (keys.count ? strv_contains(&keys, name->key) : name->owner.rank == asker->proc.rank)) {
            withdraw(asker->head->names, name);
            found = true;
        }
    }
    strv_clear(&keys);
    answer(asker, found ? REPLY_OK : REPLY_NOT_FOUND, NULL);
}

void names_take_message(head_t *head, message_t *message)
{
    asker_t asker = {head, message->source, unpack_u32(&message->body), 0, {0}};
    asker.proc = proc_unpack(&message->body);
    const head_job_t *job = job_find(head, asker.proc.job);
    if (!job) {
        answer(&asker, REPLY_FAILED, NULL);
        return;
    }
    asker.session = job->session->id;
    head->names = head->names ? head->names : NEW(names_t);
    if (message->type == MSG_PUBLISH)
        take_publish(&asker, &message->body);
    else if (message->type == MSG_LOOKUP)
        take_lookup(&asker, &message->body);
    else
        take_unpublish(&asker, &message->body);
}

void names_print_waiting(FILE *out, const head_job_t *job)
{
    const names_t *names = job->session->head->names;
    for (const lookup_t *lookup = names ? names->waiting : NULL; lookup; lookup = lookup->next)
        if (lookup->asker.proc.job == job->id)
            fprintf(out,
                    "  lookup: rank %u is waiting for another job to connect, accept or publish\n",
                    lookup->asker.proc.rank);
}

void names_forget_session(head_t *head, uint32_t session)
{
    if (!head->names)
        return;
    name_t *name, *next_name;
    HASH_ITER (hh, head->names->table, name, next_name)
        if (name->session == session)
            withdraw(head->names, name);
    lookup_t *lookup, *next;
    DL_FOREACH_SAFE (head->names->waiting, lookup, next)
        if (lookup->asker.session == session)
            end_lookup(lookup, REPLY_FAILED, NULL);
}
