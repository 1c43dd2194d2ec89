/* Has a session's folders mounted on each host before its first job there, and sends those hosts
 * the items that any of them asks for. When a host is added or lost, a new transfer replaces the
 * old, and every host asks again for what it is waiting for. */
#include <errno.h>

#include "opal/util/containers.h"
#include "opal/util/text.h"
#include "orte/features/cache/cache.h"
#include "orte/features/cache/reader.h"
#include "orte/head/parts.h"
#include "orte/hooks/hooks.h"
#include "orte/odls/mounts.h"

enum { MOST_READS = 16, CLOSING_SECONDS = 10, CHANGES_SHOWN = 4 };

/* An item that has been asked for. */
typedef struct wanted {
    item_key_t key;
    uint32_t times_sent; /* in this transfer */
    bool is_pending;     /* it is queued, or being read */
    struct wanted *prev, *next;
    UT_hash_handle hh;
} wanted_t;

/* Each folder has its own, as its file server may be the only one that hangs. */
typedef struct {
    wanted_t *queue;
    size_t under_way;
} reads_t;

typedef struct {
    const head_parts_t *head;
    const owner_t *owner;
    const cache_options_t *options;
    enum { UNUSED, OPEN, CLOSING, CLOSED } state;
    bool *is_tried, *is_member; /* by daemon: it has been asked to mount; it has done so */
    idset_t mounting;           /* the hosts that are being asked */
    sender_t *sender;
    /* Not the owner's, which are abandoned while ranks may still be saving their work. */
    file_calls_t *calls;
    reader_t *reader;
    wanted_t *wanted;
    reads_t reads[MOST_MOUNTS];
    strv_t changed;
    uint64_t bytes_read, bytes_used;
    watch_t *wake;
} cache_t;

/* Items */

static wanted_t *find_or_add(cache_t *cache, item_key_t key)
{
    wanted_t *wanted;
    HASH_FIND(hh, cache->wanted, &key, sizeof key, wanted);
    if (!wanted) {
        wanted = xmemdup(&(wanted_t){.key = key}, sizeof *wanted);
        HASH_ADD(hh, cache->wanted, key, sizeof key, wanted);
    }
    return wanted;
}

static void tell_of_change(cache_t *cache, uint32_t node)
{
    char *path = reader_path(cache->reader, node);
    if (cache->changed.count < CHANGES_SHOWN && !strv_contains(&cache->changed, path)) {
        connection_tell(cache->owner->connection,
                        "%s has changed since the job first saw it, so ranks that read it through "
                        "--cache get an error",
                        path);
        strv_add(&cache->changed, path);
    }
    free(path);
}

static void send_item(void *context, item_key_t key, int error, span_t data)
{
    cache_t *cache = context;
    wanted_t *wanted = find_or_add(cache, key);
    wanted->is_pending = false;
    wanted->times_sent++;
    cache->reads[reader_folder(cache->reader, key.node)].under_way--;
    cache->bytes_read += key.part < PART_LISTING ? data.size : 0;
    if (error == ESTALE)
        tell_of_change(cache, key.node);
    item_message_t item = {
        .session = cache->owner->session, .key = key, .error = error, .data = data};
    if (cache->sender)
        sender_send(cache->sender, &(message_t){.type = MSG_CACHE_ITEM, .payload = &item});
}

static void start_reads(void *context)
{
    cache_t *cache = context;
    for (reads_t *reads = cache->reads; reads < cache->reads + cache->options->folders.count;
         reads++) {
        while (reads->queue && reads->under_way < MOST_READS && sender_has_room(cache->sender)) {
            wanted_t *first = reads->queue;
            DL_DELETE(reads->queue, first);
            reads->under_way++;
            reader_read(cache->reader, first->key);
        }
    }
}

static void on_request(void *head, message_t *message)
{
    cache_t *cache = sender_find_context(((const head_parts_t *) head)->bulk, message->request);
    const item_message_t *request = message->payload;
    wanted_t *wanted = cache ? find_or_add(cache, request->key) : NULL;
    if (!wanted || wanted->is_pending || request->arrivals < wanted->times_sent)
        return;
    wanted->is_pending = true;
    DL_APPEND(cache->reads[reader_folder(cache->reader, wanted->key.node)].queue, wanted);
    start_reads(cache);
}

/* Hosts */

static void end_transfer(cache_t *cache)
{
    sender_destroy(cache->sender);
    cache->sender = NULL;
}

static void on_transfer_failed(void *context, const char *why);

static void renew_transfer(cache_t *cache)
{
    static const sender_handlers_t handlers = {.advanced = start_reads,
                                               .failed = on_transfer_failed};
    const head_parts_t *head = cache->head;
    idset_t members = {0};
    for (uint32_t daemon = 0; daemon < head->fleet->size; daemon++)
        if (cache->is_member[daemon] &&
            !membership_is_lost(overlay_membership(head->overlay), daemon))
            idset_add(&members, daemon);
    end_transfer(cache);
    cache->sender = sender_create(head->bulk, &members, &handlers, cache);
    idset_clear(&members);
    for (wanted_t *wanted = cache->wanted; wanted; wanted = wanted->hh.next)
        wanted->times_sent = 0;
    sender_send(cache->sender,
                &(message_t){.type = MSG_CACHE_BEGIN,
                             .payload = &(item_message_t){.session = cache->owner->session}});
}

static void on_transfer_failed(void *context, const char *why)
{
    cache_t *cache = context;
    if (!why) {
        renew_transfer(cache);
        return;
    }
    problem_t problem;
    problem_set(&problem, STATUS_RUNTIME, "the hosts cannot be sent the folders of --cache: %s",
                why);
    failure_t failure = failure_of_problem(FAILURE_REFUSED, &problem);
    end_transfer(cache);
    owner_fail(cache->owner, &failure);
}

/* One line for each reason. Those hosts take no part. */
static void tell_of_refusals(const cache_t *cache, const host_notes_t *notes)
{
    strv_t told = {0};
    for (const host_note_t *note = notes->items; note < notes->items + notes->count; note++) {
        if (strv_contains(&told, note->text))
            continue;
        idset_t daemons = {0};
        for (const host_note_t *other = note; other < notes->items + notes->count; other++)
            if (same_text(other->text, note->text))
                idset_add(&daemons, other->daemon);
        connection_tell(
            cache->owner->connection,
            "--cache has no effect on %s, as %s; the ranks there read the folders directly",
            fleet_phrase(cache->head->fleet, daemons).text, note->text);
        strv_add(&told, note->text);
    }
    strv_clear(&told);
}

static void on_mounted(void *context, void *answer)
{
    cache_t *cache = context;
    const host_notes_t *refusals = answer;
    tell_of_refusals(cache, refusals);
    for (size_t i = 0; i < cache->mounting.count; i++) {
        cache->is_tried[cache->mounting.items[i]] = true;
        cache->is_member[cache->mounting.items[i]] = true;
    }
    for (size_t i = 0; i < refusals->count; i++)
        cache->is_member[refusals->items[i].daemon] = false;
    idset_clear(&cache->mounting);
    renew_transfer(cache);
    watch_trigger(cache->wake);
}

static bool prepare(void *state, const map_t *map, watch_t *wake)
{
    cache_t *cache = state;
    if (cache->mounting.count > 0)
        return false;
    cache->mounting = map_list_hosts(map, cache->head->fleet->size, cache->is_tried);
    if (cache->mounting.count == 0) {
        if (!cache->sender) /* it failed in an earlier attempt */
            renew_transfer(cache);
        return true;
    }
    cache->state = OPEN;
    cache->wake = wake;
    reducer_ask(cache->head->reducer, &cache_open_question,
                &(cache_opening_t){.session = cache->owner->session,
                                   .folders = cache->options->folders,
                                   .megabytes = cache->owner->submission->options.params.cache_size,
                                   .daemons = cache->mounting},
                0, on_mounted, cache);
    return false;
}

/* The end */

static void on_closed(void *context, void *usage)
{
    cache_t *cache = context;
    cache->bytes_used = ((cache_usage_t *) usage)->bytes;
    cache->state = CLOSED;
    watch_trigger(cache->wake);
}

static bool clean_up(void *state, watch_t *wake)
{
    cache_t *cache = state;
    if (cache->state == OPEN) {
        file_calls_abandon(cache->calls);
        end_transfer(cache);
        reducer_cancel(cache->head->reducer, cache);
        cache->state = CLOSING;
        cache->wake = wake;
        reducer_ask(cache->head->reducer, &cache_close_question, &cache->owner->session,
                    CLOSING_SECONDS, on_closed, cache);
    }
    return cache->state != CLOSING;
}

static void conclude(void *state, const struct outcome *outcome)
{
    const cache_t *cache = state;
    uint64_t saved = cache->bytes_used - MIN(cache->bytes_used, cache->bytes_read);
    if (cache->owner->submission->summary && cache->state == CLOSED)
        connection_tell(cache->owner->connection,
                        "summary: --cache read %.1f MB, and saved the hosts reading %.1f MB more",
                        (double) cache->bytes_read / 1e6, (double) saved / 1e6);
}

static void *create(const head_parts_t *head, const owner_t *owner)
{
    const cache_options_t *options = features_find(&owner->submission->features, &cache_feature);
    if (!options)
        return NULL;
    cache_t *cache = NEW(cache_t);
    *cache = (cache_t){.head = head,
                       .owner = owner,
                       .options = options,
                       .is_tried = NEW_ARRAY(bool, head->fleet->size),
                       .is_member = NEW_ARRAY(bool, head->fleet->size),
                       .calls = file_calls_create(
                           head->loop, fleet_name(head->fleet, DAEMON_HEAD), owner->connection,
                           owner->submission->options.params.errmgr_warn_after)};
    cache->reader = reader_create(&options->folders, cache->calls, send_item, cache);
    return cache;
}

static void destroy(void *state)
{
    cache_t *cache = state;
    end_transfer(cache);
    reducer_cancel(cache->head->reducer, cache);
    file_calls_destroy(cache->calls);
    reader_destroy(cache->reader);
    HASH_DESTROY(cache->wanted, free);
    idset_clear(&cache->mounting);
    strv_clear(&cache->changed);
    free(cache->is_tried);
    free(cache->is_member);
    free(cache);
}

static const handler_t from_daemons[] = {{MSG_CACHE_REQUEST, on_request}, {0}};

HEAD_HOOKS(cache, .from_daemons = from_daemons,
           .session = {.create = create,
                       .destroy = destroy,
                       .prepare = prepare,
                       .clean_up = clean_up,
                       .conclude = conclude})
