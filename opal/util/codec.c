#include "opal/util/codec.h"

void code_below(codec_t *codec, uint32_t *value, uint32_t limit)
{
    if (codec->mode == ENCODING)
        pack_u32(&codec->out, *value);
    else if (codec->mode == DECODING)
        *value = unpack_below(&codec->in, limit);
}

void code_u32(codec_t *codec, uint32_t *value)
{
    if (codec->mode == ENCODING)
        pack_u32(&codec->out, *value);
    else if (codec->mode == DECODING)
        *value = unpack_u32(&codec->in);
}

void code_int(codec_t *codec, int *value)
{
    code_u32(codec, (uint32_t *) value);
}

void code_host(codec_t *codec, uint32_t *daemon)
{
    code_below(codec, daemon, codec->hosts);
}

void code_u64(codec_t *codec, uint64_t *value)
{
    if (codec->mode == ENCODING)
        pack_u64(&codec->out, *value);
    else if (codec->mode == DECODING)
        *value = unpack_u64(&codec->in);
}

void code_bool(codec_t *codec, bool *value)
{
    if (codec->mode == ENCODING)
        pack_u8(&codec->out, *value);
    else if (codec->mode == DECODING)
        *value = unpack_u8(&codec->in);
}

void code_seconds(codec_t *codec, double *value)
{
    if (codec->mode == ENCODING)
        pack_seconds(&codec->out, *value);
    else if (codec->mode == DECODING)
        *value = unpack_seconds(&codec->in);
}

void code_raw(codec_t *codec, void *data, size_t size)
{
    if (codec->mode == ENCODING)
        pack_raw(&codec->out, data, size);
    else if (codec->mode == DECODING)
        unpack_raw(&codec->in, data, size);
}

void code_text(codec_t *codec, const char **text)
{
    if (codec->mode == ENCODING)
        pack_text(&codec->out, *text);
    else if (codec->mode == DECODING)
        *text = unpack_text(&codec->in);
}

void code_blob(codec_t *codec, span_t *blob)
{
    if (codec->mode == ENCODING)
        pack_blob(&codec->out, blob->data, blob->size);
    else if (codec->mode == DECODING)
        *blob = unpack_blob(&codec->in);
}

void code_tail(codec_t *codec, span_t *tail)
{
    if (codec->mode == ENCODING)
        codec->tail = *tail;
    else if (codec->mode == DECODING)
        *tail = codec->tail.size ? codec->tail : unpack_span(&codec->in, codec->in.rest.size);
}

void code_string(codec_t *codec, char **text)
{
    if (codec->mode == ENCODING)
        pack_text(&codec->out, *text);
    else if (codec->mode == DECODING)
        *text = unpack_optional_text(&codec->in);
    else
        free(*text);
}

void code_required_string(codec_t *codec, char **text)
{
    code_string(codec, text);
    if (codec->mode == DECODING && !*text)
        *text = xstrdup("");
}

void code_bytes(codec_t *codec, bytes_t **bytes)
{
    span_t blob = span_of(*bytes);
    code_blob(codec, &blob);
    if (codec->mode == DECODING)
        *bytes = bytes_copy(blob.data, blob.size);
    else if (codec->mode == RELEASING)
        bytes_unref(*bytes);
}

void code_strv(codec_t *codec, strv_t *list)
{
    if (codec->mode == ENCODING)
        pack_strv(&codec->out, list);
    else if (codec->mode == DECODING)
        *list = unpack_strv(&codec->in);
    else
        strv_clear(list);
}

size_t code_count(codec_t *codec, size_t count)
{
    if (codec->mode == ENCODING)
        pack_u32(&codec->out, (uint32_t) count);
    return codec->mode == DECODING ? unpack_count(&codec->in, 4) : count;
}

void code_series(codec_t *codec, uint32_t **values, uint32_t count, size_t limit)
{
    if (codec->mode == ENCODING)
        pack_series(&codec->out, *values, count);
    else if (codec->mode == DECODING)
        *values = unpack_series(&codec->in, count, (uint32_t) limit);
    else
        free(*values);
}

bytes_t *payload_encode(const payload_type_t *type, const void *value)
{
    codec_t codec = {.mode = ENCODING};
    if (type->code)
        type->code(&codec, (void *) value);
    return packer_finish(&codec.out);
}

void *payload_decode(const payload_type_t *type, span_t encoded, uint32_t hosts)
{
    codec_t codec = {.mode = DECODING, .in.rest = encoded, .hosts = hosts};
    void *value = xcalloc(1, type->size);
    if (type->code)
        type->code(&codec, value);
    if (!codec.in.failed)
        return value;
    payload_destroy(type, value);
    return NULL;
}

void payload_clear(const payload_type_t *type, void *value)
{
    if (!value || !type->code)
        return;
    type->code(RELEASER, value);
    memset(value, 0, type->size);
}

void payload_destroy(const payload_type_t *type, void *value)
{
    payload_clear(type, value);
    free(value);
}
