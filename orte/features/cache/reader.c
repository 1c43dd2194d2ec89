#include "orte/features/cache/reader.h"

#include <errno.h>

#include "opal/util/text.h"
#include "orte/features/cache/reading.h"

/* How often a block is read again because its file's time of change has moved. */
enum { MOST_RETRIES = 32 };

typedef struct {
    char *name; /* the whole path, for a cached folder itself */
    uint32_t parent, folder;
    bytes_t *status, *listing; /* or NULL */
    uint64_t inode;            /* 0 until either has been read */
    struct timespec changed;   /* of the version for which the digests are known to hold */
    digest_t *digests;
    size_t digest_count;
} node_t;

struct reader {
    node_t *nodes;
    size_t count, folder_count;
    file_calls_t *calls;
    item_read_fn *callback;
    void *context;
};

static uint32_t add_node(reader_t *reader, uint32_t parent, const char *name)
{
    uint32_t node = (uint32_t) reader->count,
             folder = node < reader->folder_count ? node : reader->nodes[parent].folder;
    *APPEND(reader->nodes, reader->count) =
        (node_t){.name = xstrdup(name), .parent = parent, .folder = folder};
    return node;
}

uint32_t reader_folder(const reader_t *reader, uint32_t node)
{
    return node < reader->count ? reader->nodes[node].folder : 0;
}

char *reader_path(const reader_t *reader, uint32_t node)
{
    char *path = xstrdup(reader->nodes[node].name);
    while (node >= reader->folder_count) {
        node = reader->nodes[node].parent;
        char *longer = xasprintf("%s/%s", reader->nodes[node].name, path);
        free(path);
        path = longer;
    }
    return path;
}

static void keep_status(node_t *node, const reading_t *reading)
{
    node_status_t status;
    status_decode(span_of(reading->data), &status);
    node->status = bytes_ref(reading->data);
    node->inode = node->inode ? node->inode : status.stat.st_ino;
    node->changed = status.stat.st_ctim;
}

static void keep_listing(reader_t *reader, reading_t *reading)
{
    for (listed_t *entry = reading->entries; entry < reading->entries + reading->entry_count;
         entry++)
        entry->node = add_node(reader, reading->key.node, entry->name);
    reading->data = listing_encode(reading->entries, reading->entry_count);
    node_t *node = &reader->nodes[reading->key.node];
    node->listing = bytes_ref(reading->data);
    node->inode = reading->folder_inode;
}

/* False if the block may not belong with those that were read meanwhile. */
static bool keep_digest(node_t *node, const reading_t *reading)
{
    if (reading->retries > 0 && reading->digest_count == node->digest_count)
        node->changed = reading->version.st_ctim;
    if (!is_same_time(node->changed, reading->version.st_ctim))
        return false;
    *APPEND(node->digests, node->digest_count) = reading->digest;
    return true;
}

static void start_reading(reader_t *reader, item_key_t key, unsigned retries);

static void on_read(void *owner, void *data)
{
    reader_t *reader = owner;
    reading_t *reading = data;
    item_key_t key = reading->key;
    int error = reading->error;
    if (!error && key.part == PART_STATUS)
        keep_status(&reader->nodes[key.node], reading);
    else if (!error && key.part == PART_LISTING)
        keep_listing(reader, reading);
    else if (!error && !keep_digest(&reader->nodes[key.node], reading))
        error = EAGAIN;
    if (error == EAGAIN && reading->retries < MOST_RETRIES)
        start_reading(reader, key, reading->retries + 1);
    else
        reader->callback(reader->context, key, error == EAGAIN ? ESTALE : error,
                         error ? (span_t){0} : span_of(reading->data));
}

static void start_reading(reader_t *reader, item_key_t key, unsigned retries)
{
    static const call_type_t type = {
        .work = reading_run, .done = on_read, .release = reading_destroy};
    const node_t *node = &reader->nodes[key.node];
    node_status_t status;
    status_decode(span_of(node->status), &status);
    reading_t *reading = NEW(reading_t);
    *reading = (reading_t){.key = key,
                           .path = reader_path(reader, key.node),
                           .version = status.stat,
                           .retries = retries};
    reading->version.st_ctim = node->changed;
    if (key.part == PART_LISTING)
        reading->folder_inode = node->inode;
    else if (key.node >= reader->folder_count)
        reading->folder_inode = reader->nodes[node->parent].inode;
    if (retries > 0) {
        reading->digests = xmemdup(node->digests, node->digest_count * sizeof *node->digests);
        reading->digest_count = node->digest_count;
    }
    if (!file_calls_start(reader->calls, &type, reading, reader, &(problem_t){0}))
        reader->callback(reader->context, key, ENOMEM, (span_t){0});
}

void reader_read(reader_t *reader, item_key_t key)
{
    const node_t *node = key.node < reader->count ? &reader->nodes[key.node] : NULL;
    if (!node || (key.part < PART_LISTING && !node->status))
        reader->callback(reader->context, key, EINVAL, (span_t){0});
    else if (key.part == PART_STATUS && node->status)
        reader->callback(reader->context, key, 0, span_of(node->status));
    else if (key.part == PART_LISTING && node->listing)
        reader->callback(reader->context, key, 0, span_of(node->listing));
    else
        start_reading(reader, key, 0);
}

reader_t *reader_create(const strv_t *folders, file_calls_t *calls, item_read_fn *callback,
                        void *context)
{
    reader_t *reader = NEW(reader_t);
    *reader = (reader_t){
        .folder_count = folders->count, .calls = calls, .callback = callback, .context = context};
    for (size_t i = 0; i < folders->count; i++)
        add_node(reader, 0, folders->items[i]);
    return reader;
}

void reader_destroy(reader_t *reader)
{
    for (node_t *node = reader->nodes; node < reader->nodes + reader->count; node++) {
        free(node->name);
        free(node->digests);
        bytes_unref(node->status);
        bytes_unref(node->listing);
    }
    free(reader->nodes);
    free(reader);
}
