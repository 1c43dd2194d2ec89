#include "orte/mca/dataplane/base/stamp.h"

enum { PROVED_BYTES = STAMP_BYTES - crypto_shorthash_BYTES };

stamp_key_t stamp_key_derive(const secret_t *secret, const token_t *launch)
{
    stamp_key_t key;
    crypto_generichash((uint8_t *) &key, sizeof key, (const uint8_t *) launch->text,
                       sizeof launch->text, secret->key, sizeof secret->key);
    return key;
}

void stamp_pack(packer_t *out, const stamp_t *stamp, const stamp_key_t *key)
{
    pack_u32(out, stamp->kind);
    pack_u32(out, stamp->source);
    pack_u32(out, stamp->destination);
    pack_u64(out, stamp->number);
    pack_u64(out, stamp->received);
    pack_u64(out, stamp->size);
    uint8_t *proof = pack_space(out, crypto_shorthash_BYTES);
    crypto_shorthash(proof, proof - PROVED_BYTES, PROVED_BYTES, key->for_stamps);
}

bool stamp_unpack(unpacker_t *in, stamp_t *stamp, const stamp_key_t *key)
{
    unpacker_t fields = {.rest = unpack_span(in, PROVED_BYTES)};
    span_t proof = unpack_span(in, crypto_shorthash_BYTES);
    if (in->failed)
        return false;
    uint8_t expected[crypto_shorthash_BYTES];
    crypto_shorthash(expected, fields.rest.data, PROVED_BYTES, key->for_stamps);
    stamp->kind = unpack_below(&fields, STAMP_KINDS);
    stamp->source = unpack_u32(&fields);
    stamp->destination = unpack_u32(&fields);
    stamp->number = unpack_u64(&fields);
    stamp->received = unpack_u64(&fields);
    stamp->size = unpack_u64(&fields);
    return sodium_memcmp(expected, proof.data, sizeof expected) == 0 && !fields.failed;
}

enum { TAG_BYTES = crypto_aead_xchacha20poly1305_ietf_ABYTES };

typedef struct {
    uint8_t bytes[crypto_aead_xchacha20poly1305_ietf_NPUBBYTES];
} nonce_t;

static nonce_t nonce_of(const stamp_t *stamp)
{
    uint32_t words[] = {stamp->source, stamp->destination, (uint32_t) stamp->number,
                        (uint32_t) (stamp->number >> 32)};
    nonce_t nonce = {0};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        store_u32(nonce.bytes + i * sizeof *words, words[i]);
    return nonce;
}

/* All of it becomes the tail, since a transport keeps heads short. */
frame_t payload_seal(frame_t frame, const stamp_t *stamp, const stamp_key_t *key)
{
    bytes_t *sealed = bytes_join(span_of(frame.head), frame.tail, TAG_BYTES);
    nonce_t nonce = nonce_of(stamp);
    crypto_aead_xchacha20poly1305_ietf_encrypt(sealed->data, NULL, sealed->data, frame_size(frame),
                                               NULL, 0, NULL, nonce.bytes, key->for_payloads);
    frame_unref(frame);
    return (frame_t){.tail = span_of(sealed)};
}

bytes_t *payload_open(span_t head, span_t tail, const stamp_t *stamp, const stamp_key_t *key)
{
    bytes_t *whole = bytes_join(head, tail, 0);
    nonce_t nonce = nonce_of(stamp);
    if (crypto_aead_xchacha20poly1305_ietf_decrypt(whole->data, NULL, NULL, whole->data,
                                                   whole->size, NULL, 0, nonce.bytes,
                                                   key->for_payloads) != 0) {
        bytes_unref(whole);
        return NULL;
    }
    whole->size -= TAG_BYTES;
    return whole;
}
