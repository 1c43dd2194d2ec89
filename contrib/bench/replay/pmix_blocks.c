/* Replays what Open MPI's ranks publish through libpmix 4.2.2. */
#include <err.h>

#include "contrib/bench/replay/endpoint.h"
#include "contrib/bench/replay/replay.h"
#include "orte/pmi/archive.h"

enum { FIRST_JOB = 1 };

/* What the real host's ranks have published, in the order in which its contribution has them. */
typedef struct {
    archive_t *archive; /* owns the values if the exchange is lazy; otherwise NULL */
    span_t heading;     /* of libpmix's blob: its flags, and perhaps a table of keys */
    uint32_t ranks[RANKS_PER_HOST];
    span_t values[RANKS_PER_HOST];
    size_t count;
} recording_t;

/* libpmix 4.2.2 writes a number in groups of 7 bits, the lowest first, and doubles it if its type
 * is signed. Each item is preceded by a signed count, here always 1. */
enum { ONE_ITEM = 2, COLLECTS = 1, HAS_KEY_TABLE = 2 };

/* Only rank 0 publishes which PML it has chosen, and every rank reads that in MPI_Init. The real
 * host does not have rank 0, so this is the key and value as Open MPI 4 and 5 publish them. */
static const char choice_of_pml[] = "\x02\x1a"
                                    "pml.base.2.0\0"
                                    "\x1b\x04"
                                    "ob1";

static uint32_t unpack_number(unpacker_t *in)
{
    uint32_t number = 0;
    for (unsigned shift = 0; shift < 32; shift += 7) {
        uint8_t group = unpack_u8(in);
        number |= (uint32_t) (group & 0x7f) << shift;
        if (group < 0x80)
            break;
    }
    return number;
}

static uint32_t unpack_item(unpacker_t *in)
{
    in->failed |= unpack_number(in) != ONE_ITEM;
    return unpack_number(in);
}

static span_t unpack_object(unpacker_t *in)
{
    return unpack_span(in, unpack_item(in));
}

static void pack_item(packer_t *out, size_t number)
{
    pack_u8(out, ONE_ITEM);
    for (; number >= 0x80; number >>= 7)
        pack_u8(out, (uint8_t) (number | 0x80));
    pack_u8(out, (uint8_t) number);
}

/* Empties `contents`. */
static void pack_object(packer_t *out, packer_t *contents)
{
    bytes_t *bytes = packer_finish(contents);
    pack_item(out, bytes->size);
    pack_raw(out, bytes->data, bytes->size);
    bytes_unref(bytes);
}

static void record_rank(recording_t *recording, uint32_t rank, span_t values)
{
    if (recording->count == RANKS_PER_HOST)
        errx(1, "the real host has more than %d ranks", RANKS_PER_HOST);
    recording->ranks[recording->count] = rank;
    recording->values[recording->count++] = values;
}

static bool record_blob(recording_t *recording, span_t blob)
{
    unpacker_t outer = {.rest = blob}, in = {.rest = unpack_object(&outer)};
    recording->heading = in.rest;
    if (unpack_item(&in) & HAS_KEY_TABLE) {
        uint32_t keys = unpack_item(&in);
        in.failed |= unpack_number(&in) != 2 * keys;
        for (uint32_t i = 0; i < keys && !in.failed; i++)
            unpack_span(&in, unpack_number(&in) / 2);
    }
    recording->heading.size -= in.rest.size;
    while (in.rest.size > 0 && !in.failed) {
        unpacker_t entry = {.rest = unpack_object(&in)};
        uint32_t rank = unpack_item(&entry);
        in.failed |= entry.failed;
        record_rank(recording, rank, entry.rest);
    }
    return !in.failed && !outer.failed && outer.rest.size == 0;
}

static bytes_t *archive_key(uint32_t rank)
{
    packer_t key = {0};
    pack_u32(&key, FIRST_JOB);
    pack_u32(&key, rank);
    return packer_finish(&key);
}

/* A contribution to a lazy exchange begins with an empty blob; see orte/pmi/pmix/exchange.c. */
static bool record_segments(recording_t *recording, span_t contribution, uint32_t host)
{
    unpacker_t in = {.rest = contribution};
    unpack_blob(&in);
    recording->archive = archive_create();
    bool ok = archive_add(recording->archive, unpack_blob(&in)) && !in.failed;
    for (uint32_t i = 0; ok && i < RANKS_PER_HOST; i++) {
        bytes_t *key = archive_key(host * RANKS_PER_HOST + i);
        span_t values;
        ok = archive_find(recording->archive, span_of(key), &values);
        if (ok)
            record_rank(recording, host * RANKS_PER_HOST + i, values);
        bytes_unref(key);
    }
    return ok;
}

static recording_t record(span_t contribution, uint32_t host)
{
    recording_t recording = {0};
    bool is_lazy = unpack_u32(&(unpacker_t){.rest = contribution}) == 0;
    bool ok = is_lazy ? record_segments(&recording, contribution, host)
                      : record_blob(&recording, contribution);
    if (!ok || recording.count != RANKS_PER_HOST || recording.ranks[0] / RANKS_PER_HOST != host)
        errx(1, "the real host's block is not that of %d ranks under libpmix 4.2.2",
             RANKS_PER_HOST);
    return recording;
}

/* The endpoint is found by the real host's address, and its size is the byte before it. */
static void pack_values_as(packer_t *out, span_t values, uint32_t rank)
{
    static const uint8_t real_address[] = {10, 77, 0, 1};
    uint8_t *copy = memcpy(pack_space(out, values.size), values.data, values.size);
    uint8_t *endpoint = memmem(copy, values.size, real_address, sizeof real_address);
    if (!endpoint || endpoint == copy || endpoint + endpoint[-1] > copy + values.size ||
        !endpoint_rewrite(endpoint, endpoint[-1], rank))
        errx(1, "a rank has published no TCP endpoint of Open MPI 4 or 5");
}

static uint32_t rank_on(uint32_t host, uint32_t real_rank)
{
    return host * RANKS_PER_HOST + real_rank % RANKS_PER_HOST;
}

static void pack_choice_of_pml(packer_t *out)
{
    packer_t blob = {0}, entry = {0};
    pack_item(&blob, COLLECTS);
    pack_item(&entry, 0);
    pack_raw(&entry, choice_of_pml, sizeof choice_of_pml);
    pack_object(&blob, &entry);
    pack_object(out, &blob);
}

static bytes_t *replay_blob(const recording_t *recording, uint32_t host)
{
    packer_t out = {0}, blob = {0}, entry = {0};
    pack_raw(&blob, recording->heading.data, recording->heading.size);
    for (size_t i = 0; i < recording->count; i++) {
        uint32_t rank = rank_on(host, recording->ranks[i]);
        pack_item(&entry, rank);
        pack_values_as(&entry, recording->values[i], rank);
        pack_object(&blob, &entry);
    }
    pack_object(&out, &blob);
    if (host == 0)
        pack_choice_of_pml(&out);
    return packer_finish(&out);
}

static bytes_t *replay_segments(const recording_t *recording, uint32_t host)
{
    archive_writer_t writer = {0};
    for (size_t i = 0; i < recording->count; i++) {
        uint32_t rank = rank_on(host, recording->ranks[i]);
        packer_t packer = {0};
        pack_values_as(&packer, recording->values[i], rank);
        if (rank == 0)
            pack_raw(&packer, choice_of_pml, sizeof choice_of_pml);
        bytes_t *key = archive_key(rank), *values = packer_finish(&packer);
        archive_write(&writer, span_of(key), span_of(values));
        bytes_unref(key);
        bytes_unref(values);
    }
    bytes_t *segments = archive_finish(&writer);
    packer_t out = {0};
    pack_blob(&out, NULL, 0);
    pack_blob(&out, segments->data, segments->size);
    bytes_unref(segments);
    return packer_finish(&out);
}

bytes_t *replay_contribution(span_t real, uint32_t real_host, uint32_t host)
{
    static recording_t recording;
    if (recording.count == 0)
        recording = record(real, real_host);
    return recording.archive ? replay_segments(&recording, host) : replay_blob(&recording, host);
}
