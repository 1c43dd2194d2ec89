#include "orte/features/cache/items.h"

#include "opal/util/mem.h"

#define CODE_NUMBER(codec, field)                                                                  \
    do {                                                                                           \
        uint64_t value_ = (uint64_t) (field);                                                      \
        code_u64(codec, &value_);                                                                  \
        (field) = (__typeof__(field)) value_;                                                      \
    } while (0)

static void code_time(codec_t *codec, struct timespec *time)
{
    CODE_NUMBER(codec, time->tv_sec);
    CODE_NUMBER(codec, time->tv_nsec);
}

static void code_status(codec_t *codec, node_status_t *status)
{
    struct stat *stat = &status->stat;
    CODE_NUMBER(codec, stat->st_ino);
    CODE_NUMBER(codec, stat->st_mode);
    CODE_NUMBER(codec, stat->st_nlink);
    CODE_NUMBER(codec, stat->st_uid);
    CODE_NUMBER(codec, stat->st_gid);
    CODE_NUMBER(codec, stat->st_rdev);
    CODE_NUMBER(codec, stat->st_size);
    CODE_NUMBER(codec, stat->st_blocks);
    code_time(codec, &stat->st_atim);
    code_time(codec, &stat->st_mtim);
    code_time(codec, &stat->st_ctim);
    code_bool(codec, &status->is_readable);
    code_text(codec, &status->target);
}

bytes_t *status_encode(const node_status_t *status)
{
    codec_t codec = {.mode = ENCODING};
    node_status_t copy = *status;
    code_status(&codec, &copy);
    return packer_finish(&codec.out);
}

bool status_decode(span_t item, node_status_t *status)
{
    codec_t codec = {.mode = DECODING, .in.rest = item};
    *status = (node_status_t){0};
    code_status(&codec, status);
    return !codec.in.failed && status->stat.st_size >= 0;
}

/* A listing is the number of entries, where each begins among the entries, and the entries. */
bytes_t *listing_encode(const listed_t *entries, size_t count)
{
    packer_t listing = {0}, bodies = {0};
    pack_u32(&listing, (uint32_t) count);
    for (size_t i = 0; i < count; i++) {
        pack_u32(&listing, (uint32_t) span_of(bodies.bytes).size);
        pack_text(&bodies, entries[i].name);
        pack_u64(&bodies, entries[i].inode);
        pack_u32(&bodies, entries[i].type);
        pack_u32(&bodies, entries[i].node);
    }
    pack_raw(&listing, span_of(bodies.bytes).data, span_of(bodies.bytes).size);
    bytes_unref(bodies.bytes);
    return packer_finish(&listing);
}

bool listing_get(span_t item, size_t index, listed_t *entry)
{
    unpacker_t in = {.rest = item};
    size_t count = unpack_count(&in, sizeof(uint32_t));
    span_t starts = unpack_span(&in, count * sizeof(uint32_t));
    if (in.failed || index >= count)
        return false;
    unpack_span(&in, load_u32(starts.data + index * sizeof(uint32_t)));
    entry->name = unpack_text(&in);
    entry->inode = unpack_u64(&in);
    entry->type = unpack_u32(&in);
    entry->node = unpack_u32(&in);
    return !in.failed;
}

bool listing_find(span_t item, const char *name, listed_t *entry)
{
    for (size_t low = 0, high = unpack_u32(&(unpacker_t){.rest = item}); low < high;) {
        size_t middle = low + (high - low) / 2;
        if (!listing_get(item, middle, entry))
            return false;
        int order = strcmp(name, entry->name);
        if (order == 0)
            return true;
        if (order < 0)
            high = middle;
        else
            low = middle + 1;
    }
    return false;
}
