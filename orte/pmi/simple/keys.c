#include "orte/pmi/simple/keys.h"

#include "opal/util/containers.h"
#include "orte/pmi/archive.h"
#include "orte/pmi/simple/mapping.h"

typedef struct {
    char *key, *value;
    uint32_t rank;
    uint64_t number; /* among this host's puts, from 1 */
    bool is_contributed;
    UT_hash_handle hh;
} pair_t;

struct keys {
    pair_t *fresh;     /* put on this host, and not yet known to every other */
    archive_t *shared; /* each value has its final NUL */
    uint64_t puts;
};

static pair_t *find_fresh(const keys_t *keys, const char *key)
{
    pair_t *pair;
    HASH_FIND_STR(keys->fresh, key, pair);
    return pair;
}

void keys_put(keys_t *keys, uint32_t rank, const char *key, const char *value)
{
    pair_t *pair = find_fresh(keys, key);
    if (!pair) {
        pair = NEW(pair_t);
        pair->key = xstrdup(key);
        HASH_ADD_KEYPTR(hh, keys->fresh, pair->key, strlen(key), pair);
    }
    replace_text(&pair->value, value);
    pair->rank = rank;
    pair->number = ++keys->puts;
    pair->is_contributed = false;
}

/* Once a value has gone into a barrier, a later barrier may bring another host's in its place. */
const char *keys_get(keys_t *keys, const char *key)
{
    const pair_t *pair = find_fresh(keys, key);
    span_t value;
    if ((!pair || pair->is_contributed) && archive_find(keys->shared, span_of_text(key), &value) &&
        value.size > 0 && value.data[value.size - 1] == '\0')
        return (const char *) value.data;
    return pair ? pair->value : NULL;
}

static void write_pair(archive_writer_t *writer, span_t key, const char *value)
{
    archive_write(writer, key,
                  (span_t){.data = (const uint8_t *) value, .size = strlen(value) + 1});
}

bytes_t *keys_contribute(keys_t *keys, const idset_t *ranks, uint64_t *mark)
{
    archive_writer_t writer = {0};
    for (pair_t *pair = keys->fresh; pair; pair = pair->hh.next) {
        if (pair->number > *mark && ids_find(ranks->items, ranks->count, pair->rank)) {
            write_pair(&writer, span_of_text(pair->key), pair->value);
            pair->is_contributed = true;
        }
    }
    *mark = keys->puts;
    return archive_finish(&writer);
}

bool keys_take_result(keys_t *keys, span_t result)
{
    return archive_add(keys->shared, result);
}

static void pair_destroy(pair_t *pair)
{
    free(pair->key);
    free(pair->value);
    free(pair);
}

void keys_retire(keys_t *keys, uint64_t mark)
{
    pair_t *pair, *next;
    HASH_ITER (hh, keys->fresh, pair, next) {
        if (pair->number <= mark) {
            HASH_DEL(keys->fresh, pair);
            pair_destroy(pair);
        }
    }
}

/* Every host has these already, so they join no barrier. */
static bytes_t *write_presets(const job_t *job, uint32_t all_hosts)
{
    archive_writer_t writer = {0};
    char *mapping = process_mapping(job, all_hosts);
    if (mapping)
        write_pair(&writer, span_of_text("PMI_process_mapping"), mapping);
    free(mapping);
    for (size_t i = 0; i < job->preput.count; i++) {
        const char *entry = job->preput.items[i];
        size_t length = strcspn(entry, "=");
        write_pair(&writer, (span_t){.data = (const uint8_t *) entry, .size = length},
                   entry + length + (entry[length] == '='));
    }
    return archive_finish(&writer);
}

keys_t *keys_create(const job_t *job, uint32_t all_hosts)
{
    keys_t *keys = NEW(keys_t);
    keys->shared = archive_create();
    bytes_t *presets = write_presets(job, all_hosts);
    archive_add(keys->shared, span_of(presets));
    bytes_unref(presets);
    return keys;
}

void keys_destroy(keys_t *keys)
{
    if (!keys)
        return;
    HASH_DESTROY(keys->fresh, pair_destroy);
    archive_destroy(keys->shared);
    free(keys);
}
