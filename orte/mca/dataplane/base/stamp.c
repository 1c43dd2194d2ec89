#include "orte/mca/dataplane/base/stamp.h"

enum { PROVED_BYTES = STAMP_BYTES - crypto_shorthash_BYTES };

stamp_key_t stamp_key_derive(const secret_t *fleet_key)
{
    static const char purpose[] = "data plane";
    stamp_key_t key;
    crypto_generichash((uint8_t *) &key, sizeof key, (const uint8_t *) purpose, sizeof purpose,
                       fleet_key->key, sizeof fleet_key->key);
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
