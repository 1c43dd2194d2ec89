#include "opal/util/wire.h"

#include <endian.h>

bytes_t *bytes_create(size_t size)
{
    bytes_t *bytes = xmalloc(sizeof *bytes + size);
    atomic_init(&bytes->references, 1);
    bytes->size = size;
    return bytes;
}

bytes_t *bytes_copy(const void *data, size_t size)
{
    bytes_t *bytes = bytes_create(size);
    if (size > 0)
        memcpy(bytes->data, data, size);
    return bytes;
}

bytes_t *bytes_ref(bytes_t *bytes)
{
    if (bytes)
        atomic_fetch_add(&bytes->references, 1);
    return bytes;
}

void bytes_unref(bytes_t *bytes)
{
    if (bytes && atomic_fetch_sub(&bytes->references, 1) == 1)
        free(bytes);
}

bytes_t *bytes_join(span_t head, span_t tail)
{
    bytes_t *whole = bytes_create(head.size + tail.size);
    if (head.size > 0)
        memcpy(whole->data, head.data, head.size);
    if (tail.size > 0)
        memcpy(whole->data + head.size, tail.data, tail.size);
    return whole;
}

span_t span_of(bytes_t *bytes)
{
    return bytes ? (span_t){.owner = bytes, .data = bytes->data, .size = bytes->size} : (span_t){0};
}

uint32_t load_u32(const uint8_t *at)
{
    uint32_t value;
    memcpy(&value, at, sizeof value);
    return le32toh(value);
}

void store_u32(uint8_t *at, uint32_t value)
{
    value = htole32(value);
    memcpy(at, &value, sizeof value);
}

uint8_t *pack_space(packer_t *packer, size_t size)
{
    if (!packer->bytes) {
        packer->capacity = MAX(size, 96);
        packer->bytes = bytes_create(packer->capacity);
        packer->bytes->size = 0;
    }
    size_t used = packer->bytes->size;
    if (size > packer->capacity - used) {
        packer->capacity = MAX(2 * packer->capacity, used + size);
        packer->bytes = xrealloc(packer->bytes, sizeof(bytes_t) + packer->capacity);
    }
    packer->bytes->size += size;
    return packer->bytes->data + used;
}

void pack_raw(packer_t *packer, const void *data, size_t size)
{
    if (size > 0)
        memcpy(pack_space(packer, size), data, size);
}

void pack_u8(packer_t *packer, uint8_t value)
{
    *pack_space(packer, 1) = value;
}

void pack_u32(packer_t *packer, uint32_t value)
{
    store_u32(pack_space(packer, 4), value);
}

void pack_u64(packer_t *packer, uint64_t value)
{
    pack_u32(packer, (uint32_t) value);
    pack_u32(packer, (uint32_t) (value >> 32));
}

void pack_seconds(packer_t *packer, double seconds)
{
    pack_u64(packer, seconds > 0 ? (uint64_t) (seconds * 1e6) : 0);
}

void pack_blob(packer_t *packer, const void *data, size_t size)
{
    pack_u32(packer, (uint32_t) size);
    pack_raw(packer, data, size);
}

void pack_text(packer_t *packer, const char *text)
{
    text = text ? text : "";
    pack_blob(packer, text, strlen(text) + 1);
}

void pack_strv(packer_t *packer, const strv_t *list)
{
    pack_u32(packer, (uint32_t) list->count);
    for (size_t i = 0; i < list->count; i++)
        pack_text(packer, list->items[i]);
}

/* `length` values, `stride` apart. They come `times` over, and rise by `shift` each time. */
typedef struct {
    uint32_t length, first, stride;
    uint32_t times, shift;
} run_t;

static bool recurs(const run_t *run, const uint32_t *values)
{
    for (uint32_t i = 0; i < run->length; i++)
        if (values[i] != run->first + run->times * run->shift + i * run->stride)
            return false;
    return true;
}

/* The run with which the values begin. There must be at least one. */
static run_t find_run(const uint32_t *values, uint32_t count)
{
    run_t run = {
        .length = 1, .first = *values, .stride = count > 1 ? values[1] - *values : 0, .times = 1};
    while (run.length < count && values[run.length] - values[run.length - 1] == run.stride)
        run.length++;
    run.shift = run.length < count ? values[run.length] - *values : 0;
    while (run.times < count / run.length && recurs(&run, values + run.times * run.length))
        run.times++;
    return run;
}

void pack_series(packer_t *packer, const uint32_t *values, uint32_t count)
{
    for (uint32_t done = 0; done < count;) {
        run_t run = find_run(values + done, count - done);
        pack_u32(packer, run.length);
        pack_u32(packer, run.first);
        pack_u32(packer, run.stride);
        pack_u32(packer, run.times);
        pack_u32(packer, run.shift);
        done += run.times * run.length;
    }
}

bytes_t *packer_finish(packer_t *packer)
{
    bytes_t *bytes = packer->bytes ? packer->bytes : bytes_create(0);
    *packer = (packer_t){0};
    return bytes;
}

span_t unpack_span(unpacker_t *in, size_t size)
{
    in->failed |= size > in->rest.size;
    if (in->failed || size == 0)
        return (span_t){0};
    span_t span = {.owner = in->rest.owner, .data = in->rest.data, .size = size};
    in->rest.data += size;
    in->rest.size -= size;
    return span;
}

span_t unpack_line(unpacker_t *in)
{
    const uint8_t *newline = memchr(in->rest.data, '\n', in->rest.size);
    return unpack_span(in, newline ? (size_t) (newline + 1 - in->rest.data) : in->rest.size);
}

void unpack_raw(unpacker_t *in, void *data, size_t size)
{
    span_t span = unpack_span(in, size);
    if (span.data)
        memcpy(data, span.data, size);
    else
        memset(data, 0, size);
}

uint8_t unpack_u8(unpacker_t *in)
{
    span_t span = unpack_span(in, 1);
    return span.data ? span.data[0] : 0;
}

uint32_t unpack_u32(unpacker_t *in)
{
    span_t span = unpack_span(in, 4);
    return span.data ? load_u32(span.data) : 0;
}

uint64_t unpack_u64(unpacker_t *in)
{
    uint64_t low = unpack_u32(in);
    return low | (uint64_t) unpack_u32(in) << 32;
}

double unpack_seconds(unpacker_t *in)
{
    return (double) unpack_u64(in) / 1e6;
}

uint32_t unpack_below(unpacker_t *in, uint32_t limit)
{
    uint32_t value = unpack_u32(in);
    in->failed |= value >= limit;
    return in->failed ? 0 : value;
}

uint32_t unpack_count(unpacker_t *in, size_t item_bytes)
{
    uint32_t count = unpack_u32(in);
    in->failed |= count > in->rest.size / item_bytes;
    return in->failed ? 0 : count;
}

span_t unpack_blob(unpacker_t *in)
{
    return unpack_span(in, unpack_u32(in));
}

const char *unpack_text(unpacker_t *in)
{
    span_t span = unpack_blob(in);
    if (span.size > 0 && span.data[span.size - 1] == '\0')
        return (const char *) span.data;
    in->failed = true;
    return "";
}

char *unpack_optional_text(unpacker_t *in)
{
    const char *text = unpack_text(in);
    return *text ? xstrdup(text) : NULL;
}

strv_t unpack_strv(unpacker_t *in)
{
    strv_t list = {0};
    for (uint32_t count = unpack_count(in, 5); count > 0; count--)
        strv_add(&list, unpack_text(in));
    return list;
}

/* It has at least one value, and at most `room`, unless the unpacker has failed. */
static run_t unpack_run(unpacker_t *in, uint32_t room)
{
    run_t run;
    run.length = unpack_u32(in);
    run.first = unpack_u32(in);
    run.stride = unpack_u32(in);
    run.times = unpack_u32(in);
    run.shift = unpack_u32(in);
    in->failed |= run.length == 0 || run.times == 0 || run.times > room / run.length;
    return in->failed ? (run_t){0} : run;
}

/* Zeroes are not written, so a large array that has nothing else takes no memory. */
uint32_t *unpack_series(unpacker_t *in, uint32_t count, uint32_t limit)
{
    uint32_t *values = NEW_ARRAY(uint32_t, count);
    for (uint32_t filled = 0; filled < count && !in->failed;) {
        run_t run = unpack_run(in, count - filled);
        for (uint32_t time = 0; time < run.times; time++) {
            uint32_t value = run.first + time * run.shift;
            for (uint32_t i = 0; i < run.length; i++, filled++, value += run.stride) {
                if (value >= limit)
                    in->failed = true;
                else if (value != 0)
                    values[filled] = value;
            }
        }
    }
    return values;
}
