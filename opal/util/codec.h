/* Describes a struct's form on the wire once, for encoding it, decoding it and releasing what
 * decoding made. A description calls the functions below for its fields, in order. */
#pragma once

#include "opal/util/wire.h"

typedef struct {
    enum { ENCODING, DECODING, RELEASING } mode;
    packer_t out;
    unpacker_t in;
    span_t tail;    /* the last field, kept apart so that it is not copied */
    uint32_t hosts; /* what a daemon's number must be below */
} codec_t;

/* With this, a description frees all that its struct owns. */
#define RELEASER (&(codec_t){.mode = RELEASING})

/* What is being decoded is damaged unless this holds. */
static inline void code_require(codec_t *codec, bool condition)
{
    codec->in.failed |= codec->mode == DECODING && !condition;
}

void code_u32(codec_t *codec, uint32_t *value);
void code_below(codec_t *codec, uint32_t *value, uint32_t limit);
void code_int(codec_t *codec, int *value);
void code_u64(codec_t *codec, uint64_t *value);
void code_bool(codec_t *codec, bool *value);
void code_seconds(codec_t *codec, double *value);
void code_raw(codec_t *codec, void *data, size_t size);
void code_host(codec_t *codec, uint32_t *daemon);

/* Decoded, these point into the buffer. */
void code_text(codec_t *codec, const char **text);
void code_blob(codec_t *codec, span_t *blob);
void code_tail(codec_t *codec, span_t *tail);

/* These are copies. An empty string is decoded as NULL. */
void code_string(codec_t *codec, char **text);
void code_bytes(codec_t *codec, bytes_t **bytes);
void code_strv(codec_t *codec, strv_t *list);
/* As pack_series. */
void code_series(codec_t *codec, uint32_t **values, uint32_t count, size_t limit);
/* This one is never NULL. */
void code_required_string(codec_t *codec, char **text);

#define CODE_ENUM(codec, field, limit)                                                             \
    do {                                                                                           \
        uint32_t value_ = (field);                                                                 \
        code_below(codec, &value_, limit);                                                         \
        if ((codec)->mode == DECODING)                                                             \
            (field) = value_;                                                                      \
    } while (0)

/* A pointer to a struct. Its receiver may take it, and leave NULL. */
#define CODE_OBJECT(codec, pointer, code_it)                                                       \
    do {                                                                                           \
        if ((codec)->mode == DECODING)                                                             \
            (pointer) = xcalloc(1, sizeof *(pointer));                                             \
        if (pointer)                                                                               \
            code_it(codec, pointer);                                                               \
        if ((codec)->mode == RELEASING)                                                            \
            free(pointer);                                                                         \
    } while (0)

/* An array that APPEND can grow. Each item must take at least four bytes. */
#define CODE_ARRAY(codec, items, count, code_item)                                                 \
    do {                                                                                           \
        size_t total_ = code_count(codec, count);                                                  \
        for (size_t i_ = 0; i_ < total_ && !(codec)->in.failed; i_++)                              \
            code_item(codec, (codec)->mode == DECODING ? APPEND(items, count) : &(items)[i_]);     \
        if ((codec)->mode == RELEASING)                                                            \
            free(items);                                                                           \
    } while (0)
size_t code_count(codec_t *codec, size_t count);

/* Makes a deep copy of a value, by encoding and decoding it. `*to` is zero. */
#define CODE_COPY(code_it, type, to, from)                                                         \
    do {                                                                                           \
        codec_t encoder_ = {.mode = ENCODING};                                                     \
        code_it(&encoder_, (type *) (from));                                                       \
        code_it(&(codec_t){.mode = DECODING, .in.rest = span_of(encoder_.out.bytes)}, to);         \
        bytes_unref(encoder_.out.bytes);                                                           \
    } while (0)

/* A struct that a module passes on without knowing it. Zero stands for one that has no fields. */
typedef struct {
    size_t size;
    void (*code)(codec_t *codec, void *value);
} payload_type_t;

#define PAYLOAD(type, code_it)                                                                     \
    {                                                                                              \
        sizeof(type), code_it                                                                      \
    }

bytes_t *payload_encode(const payload_type_t *type, const void *value);
/* A new value, or NULL if the bytes are damaged. */
void *payload_decode(const payload_type_t *type, span_t encoded, uint32_t hosts);
/* Frees what the value owns, and zeroes it. */
void payload_clear(const payload_type_t *type, void *value);
/* Frees the value too. NULL is ignored. */
void payload_destroy(const payload_type_t *type, void *value);
