/* Bytes that travel: shared buffers, and little-endian packing with every length checked. */
#pragma once

#include <stdatomic.h>
#include <string.h>

#include "opal/util/strv.h"

/* Immutable once shared. Any thread may drop a reference. */
typedef struct {
    atomic_size_t references;
    size_t size;
    uint8_t data[];
} bytes_t;

bytes_t *bytes_create(size_t size);
bytes_t *bytes_copy(const void *data, size_t size);
bytes_t *bytes_ref(bytes_t *bytes);
void bytes_unref(bytes_t *bytes);

/* Part of a buffer. A span that is passed in is borrowed: take a reference to `owner` to keep it.
 */
typedef struct {
    bytes_t *owner; /* may be NULL if the span is empty */
    const uint8_t *data;
    size_t size;
} span_t;

span_t span_of(bytes_t *bytes);
/* A copy of both, one after the other. */
bytes_t *bytes_join(span_t head, span_t tail);

/* It has no owner, so it cannot be kept. */
static inline span_t span_of_text(const char *text)
{
    return (span_t){.data = (const uint8_t *) text, .size = strlen(text)};
}

static inline bool same_bytes(span_t a, span_t b)
{
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

/* Zero is an empty packer. packer_finish hands over the one reference, and empties it again. */
typedef struct {
    bytes_t *bytes;
    size_t capacity;
} packer_t;

uint8_t *pack_space(packer_t *packer, size_t size);
void pack_raw(packer_t *packer, const void *data, size_t size);
void pack_u8(packer_t *packer, uint8_t value);
void pack_u32(packer_t *packer, uint32_t value);
void pack_u64(packer_t *packer, uint64_t value);
void pack_seconds(packer_t *packer, double seconds);
void pack_blob(packer_t *packer, const void *data, size_t size);
/* NULL travels as the empty string. */
void pack_text(packer_t *packer, const char *text);
void pack_strv(packer_t *packer, const strv_t *list);
/* An arithmetic run takes constant space, and so do its repeats, even if each is shifted further.
 * So the size of a regular rank map depends neither on its ranks nor on its hosts. */
void pack_series(packer_t *packer, const uint32_t *values, uint32_t count);
bytes_t *packer_finish(packer_t *packer);

/* Reading past the end, or anything malformed, sets `failed` for good and yields zeroes and empty
 * strings, so a decoder checks once, at its end. Results point into the buffer unless noted. */
typedef struct {
    span_t rest;
    bool failed;
} unpacker_t;

span_t unpack_span(unpacker_t *in, size_t size);
/* Up to and with the next newline, or all the rest if there is none. */
span_t unpack_line(unpacker_t *in);
void unpack_raw(unpacker_t *in, void *data, size_t size);
uint8_t unpack_u8(unpacker_t *in);
uint32_t unpack_u32(unpacker_t *in);
uint64_t unpack_u64(unpacker_t *in);
double unpack_seconds(unpacker_t *in);
uint32_t unpack_below(unpacker_t *in, uint32_t limit);
/* A number of items that follow, each taking at least `item_bytes`. */
uint32_t unpack_count(unpacker_t *in, size_t item_bytes);
span_t unpack_blob(unpacker_t *in);
const char *unpack_text(unpacker_t *in);
/* A copy, or NULL for the empty string. */
char *unpack_optional_text(unpacker_t *in);
/* A copy. */
strv_t unpack_strv(unpacker_t *in);
/* A new array of `count` values, each below `limit`. */
uint32_t *unpack_series(unpacker_t *in, uint32_t count, uint32_t limit);

uint32_t load_u32(const uint8_t *at);
void store_u32(uint8_t *at, uint32_t value);
