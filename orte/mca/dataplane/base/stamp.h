/* The first bytes of every data plane message: who sent it, its number, and proof of the fleet's
 * key. payloads.h seals what follows. */
#pragma once

#include "orte/proto/message.h"

typedef enum { STAMP_DATA, STAMP_HELLO, STAMP_ACK, STAMP_KINDS } stamp_kind_t;

typedef struct {
    stamp_kind_t kind;
    uint32_t source, destination;
    uint64_t number;   /* of a data message, from 0; or of a hello's attempt */
    uint64_t received; /* how many the source has had from the destination */
    uint64_t size;     /* of all that follows the stamp */
} stamp_t;

enum { STAMP_BYTES = 44 };

typedef struct {
    uint8_t for_stamps[crypto_shorthash_KEYBYTES];
    uint8_t for_payloads[crypto_aead_xchacha20poly1305_ietf_KEYBYTES];
} stamp_key_t;

stamp_key_t stamp_key_derive(const secret_t *fleet_key);

void stamp_pack(packer_t *out, const stamp_t *stamp, const stamp_key_t *key);

/* False unless the proof is right. */
bool stamp_unpack(unpacker_t *in, stamp_t *stamp, const stamp_key_t *key);
