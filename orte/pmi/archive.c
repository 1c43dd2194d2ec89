/* A segment is the size of its entries, a hash of each entry's key, and the entries as LZ4 data.
 * The hashes are not compressed, so that a reader can index a segment without expanding it. */
#include "orte/pmi/archive.h"

#include <lz4.h>
#include <sodium.h>

#include "opal/util/mem.h"

enum {
    HASH_BYTES = sizeof(uint32_t),
    /* One look-up expands a whole segment, and LZ4 finds no repeats that are further apart. */
    FULL_SEGMENT_BYTES = 64 << 10,
    FULL_SEGMENT_ENTRIES = 64,
    /* Enough for each of a host's ranks to be reading its way through a different segment. */
    MOST_EXPANDED_BYTES = 32 << 20,
    BEST_RATIO = 255,
};

typedef struct {
    span_t hashes;
    span_t compressed; /* holds a reference */
    uint32_t size;
    bytes_t *expanded; /* or NULL */
} segment_t;

typedef struct {
    uint32_t hash;
    uint32_t segment; /* counted from 1; 0 marks a free slot */
} slot_t;

struct archive {
    segment_t *segments;
    size_t segment_count, entry_count;
    size_t expanded_bytes;
    /* A hash table with linear probing, which the first look-up after an addition brings up to
     * date. So a result that nobody reads is never indexed. */
    slot_t *slots;
    size_t slot_count, indexed_segments;
};

static uint32_t hash_of(span_t key)
{
    static const uint8_t same_on_every_host[crypto_shorthash_KEYBYTES];
    uint8_t hash[crypto_shorthash_BYTES];
    crypto_shorthash(hash, key.data, key.size, same_on_every_host);
    return load_u32(hash);
}

static void end_segment(archive_writer_t *writer)
{
    bytes_t *hashes = packer_finish(&writer->hashes), *entries = packer_finish(&writer->entries);
    int room = LZ4_compressBound((int) entries->size);
    char *compressed = xmalloc((size_t) room);
    int length =
        LZ4_compress_default((const char *) entries->data, compressed, (int) entries->size, room);
    pack_u32(&writer->segments, (uint32_t) entries->size);
    pack_blob(&writer->segments, hashes->data, hashes->size);
    pack_blob(&writer->segments, compressed, (size_t) length);
    free(compressed);
    bytes_unref(hashes);
    bytes_unref(entries);
}

void archive_write(archive_writer_t *writer, span_t key, span_t value)
{
    pack_u32(&writer->hashes, hash_of(key));
    pack_blob(&writer->entries, key.data, key.size);
    pack_blob(&writer->entries, value.data, value.size);
    if (writer->entries.bytes->size >= FULL_SEGMENT_BYTES ||
        writer->hashes.bytes->size / HASH_BYTES == FULL_SEGMENT_ENTRIES)
        end_segment(writer);
}

bytes_t *archive_finish(archive_writer_t *writer)
{
    if (writer->hashes.bytes)
        end_segment(writer);
    return packer_finish(&writer->segments);
}

archive_t *archive_create(void)
{
    return NEW(archive_t);
}

static void drop_expanded(archive_t *archive)
{
    for (size_t i = 0; i < archive->segment_count; i++) {
        bytes_unref(archive->segments[i].expanded);
        archive->segments[i].expanded = NULL;
    }
    archive->expanded_bytes = 0;
}

void archive_destroy(archive_t *archive)
{
    if (!archive)
        return;
    drop_expanded(archive);
    for (size_t i = 0; i < archive->segment_count; i++)
        bytes_unref(archive->segments[i].compressed.owner);
    free(archive->segments);
    free(archive->slots);
    free(archive);
}

bool archive_add(archive_t *archive, span_t segments)
{
    for (unpacker_t in = {.rest = segments}; in.rest.size > 0;) {
        segment_t segment = {.size = unpack_below(&in, LZ4_MAX_INPUT_SIZE)};
        segment.hashes = unpack_blob(&in);
        segment.compressed = unpack_blob(&in);
        size_t count = segment.hashes.size / HASH_BYTES;
        if (in.failed || count > FULL_SEGMENT_ENTRIES || segment.compressed.size > INT32_MAX ||
            segment.size > segment.compressed.size * BEST_RATIO)
            return false;
        bytes_ref(segment.compressed.owner);
        *APPEND(archive->segments, archive->segment_count) = segment;
        archive->entry_count += count;
    }
    return true;
}

/* Entries with one hash lie between that hash's own slot and this one, in the order of adding. */
static size_t next_free_slot(const archive_t *archive, uint32_t hash)
{
    size_t at = hash % archive->slot_count;
    while (archive->slots[at].segment)
        at = (at + 1) % archive->slot_count;
    return at;
}

static void update_index(archive_t *archive)
{
    if (archive->entry_count >= archive->slot_count / 4 * 3) {
        free(archive->slots);
        archive->slot_count = 2 * archive->entry_count + 8;
        archive->slots = NEW_ARRAY(slot_t, archive->slot_count);
        archive->indexed_segments = 0;
    }
    while (archive->indexed_segments < archive->segment_count) {
        span_t hashes = archive->segments[archive->indexed_segments++].hashes;
        for (size_t i = 0; i < hashes.size / HASH_BYTES; i++) {
            uint32_t hash = load_u32(hashes.data + i * HASH_BYTES);
            archive->slots[next_free_slot(archive, hash)] =
                (slot_t){.hash = hash, .segment = (uint32_t) archive->indexed_segments};
        }
    }
}

/* A damaged segment has no entries. */
static span_t entries_of(archive_t *archive, segment_t *segment)
{
    if (segment->expanded)
        return span_of(segment->expanded);
    if (archive->expanded_bytes > MOST_EXPANDED_BYTES)
        drop_expanded(archive);
    segment->expanded = bytes_create(segment->size);
    archive->expanded_bytes += segment->size;
    int length = LZ4_decompress_safe((const char *) segment->compressed.data,
                                     (char *) segment->expanded->data,
                                     (int) segment->compressed.size, (int) segment->size);
    segment->expanded->size = (size_t) MAX(length, 0);
    return span_of(segment->expanded);
}

static bool find_last(span_t entries, span_t key, span_t *value)
{
    bool found = false;
    for (unpacker_t in = {.rest = entries}; in.rest.size > 0 && !in.failed;) {
        span_t own_key = unpack_blob(&in), own_value = unpack_blob(&in);
        if (!in.failed && same_bytes(own_key, key)) {
            *value = own_value;
            found = true;
        }
    }
    return found;
}

bool archive_find(archive_t *archive, span_t key, span_t *value)
{
    update_index(archive);
    uint32_t hash = hash_of(key);
    for (size_t at = next_free_slot(archive, hash); at != hash % archive->slot_count;) {
        at = (at ? at : archive->slot_count) - 1;
        const slot_t *slot = &archive->slots[at];
        if (slot->hash == hash &&
            find_last(entries_of(archive, &archive->segments[slot->segment - 1]), key, value))
            return true;
    }
    return false;
}
