#include "orte/pmi/pmi1_keys.h"

#include "opal/util/containers.h"
#include "orte/pmi/archive.h"
#include "orte/pmi/pmi1_wire.h"

typedef struct {
    char *key, *value;
    UT_hash_handle hh;
} pair_t;

struct pmi1_keys {
    pair_t *fresh;     /* put on this host since the last barrier */
    archive_t *shared; /* each value has its final NUL */
};

void pmi1_keys_put(pmi1_keys_t *keys, const char *key, const char *value)
{
    pair_t *pair;
    HASH_FIND_STR(keys->fresh, key, pair);
    if (!pair) {
        pair = NEW(pair_t);
        pair->key = xstrdup(key);
        HASH_ADD_KEYPTR(hh, keys->fresh, pair->key, strlen(key), pair);
    }
    replace_text(&pair->value, value);
}

const char *pmi1_keys_get(pmi1_keys_t *keys, const char *key)
{
    pair_t *pair;
    HASH_FIND_STR(keys->fresh, key, pair);
    if (pair)
        return pair->value;
    span_t value;
    bool is_text = archive_find(keys->shared, span_of_text(key), &value) && value.size > 0 &&
                   value.data[value.size - 1] == '\0';
    return is_text ? (const char *) value.data : NULL;
}

static void pair_destroy(pair_t *pair)
{
    free(pair->key);
    free(pair->value);
    free(pair);
}

bytes_t *pmi1_keys_contribute(pmi1_keys_t *keys)
{
    archive_writer_t writer = {0};
    for (const pair_t *pair = keys->fresh; pair; pair = pair->hh.next)
        archive_write(
            &writer, span_of_text(pair->key),
            (span_t){.data = (const uint8_t *) pair->value, .size = strlen(pair->value) + 1});
    HASH_DESTROY(keys->fresh, pair_destroy);
    return archive_finish(&writer);
}

bool pmi1_keys_take_result(pmi1_keys_t *keys, span_t result)
{
    return archive_add(keys->shared, result);
}

pmi1_keys_t *pmi1_keys_create(const job_t *job, uint32_t all_hosts)
{
    pmi1_keys_t *keys = NEW(pmi1_keys_t);
    keys->shared = archive_create();
    char *mapping = pmi1_process_mapping(job, all_hosts);
    if (mapping)
        pmi1_keys_put(keys, "PMI_process_mapping", mapping);
    free(mapping);
    for (size_t i = 0; i < job->preput.count; i++) {
        const char *entry = job->preput.items[i];
        size_t length = strcspn(entry, "=");
        char *key = xstrndup(entry, length);
        pmi1_keys_put(keys, key, entry + length + (entry[length] == '='));
        free(key);
    }
    /* Every host has these already, so they join no barrier. */
    bytes_t *presets = pmi1_keys_contribute(keys);
    archive_add(keys->shared, span_of(presets));
    bytes_unref(presets);
    return keys;
}

void pmi1_keys_destroy(pmi1_keys_t *keys)
{
    if (!keys)
        return;
    HASH_DESTROY(keys->fresh, pair_destroy);
    archive_destroy(keys->shared);
    free(keys);
}
