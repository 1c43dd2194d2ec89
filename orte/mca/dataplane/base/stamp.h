/* The first bytes of every data plane message: who sent it, its number, and proof of the secret.
 * What follows is sealed if the user asks for that. */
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

/* Bound to one launch, so that a secret file can serve many. */
stamp_key_t stamp_key_derive(const secret_t *secret, const token_t *launch);

void stamp_pack(packer_t *out, const stamp_t *stamp, const stamp_key_t *key);

/* False unless the proof is right. */
bool stamp_unpack(unpacker_t *in, stamp_t *stamp, const stamp_key_t *key);

/* The nonce is the stamp's source, destination and number. Takes the frame. */
frame_t payload_seal(frame_t frame, const stamp_t *stamp, const stamp_key_t *key);
/* The frame in one piece, or NULL if it has been changed. */
bytes_t *payload_open(span_t head, span_t tail, const stamp_t *stamp, const stamp_key_t *key);
