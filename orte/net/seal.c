#include "orte/net/seal.h"

enum {
    SEALED_HEADER_BYTES = FRAME_HEADER_BYTES + sizeof(uint32_t),
    ALWAYS_SEALED_BYTES = 256, /* more than the fields that come before any payload */
};

typedef struct {
    uint8_t key[crypto_aead_chacha20poly1305_ietf_KEYBYTES];
    uint64_t count;
} direction_t;

typedef struct {
    uint8_t bytes[crypto_aead_chacha20poly1305_ietf_NPUBBYTES];
} nonce_t;

struct seal {
    direction_t out, in;
    bool leaves_payloads_clear;
    /* Of the frame whose prefix was opened last */
    uint32_t clear_size;
    uint8_t body_tag[SEAL_TAG_BYTES];
};

static void derive_key(direction_t *direction, const secret_t *secret, const handshake_t *handshake,
                       const char *host_name, role_t sender)
{
    packer_t packer = {0};
    pack_text(&packer, "control link");
    handshake_pack(&packer, handshake, sender);
    pack_text(&packer, host_name);
    crypto_generichash(direction->key, sizeof direction->key, packer.bytes->data,
                       packer.bytes->size, secret->key, sizeof secret->key);
    bytes_unref(packer.bytes);
}

seal_t *seal_create(const handshake_t *handshake, const char *host_name, role_t role)
{
    secret_t shared = handshake_exchange(handshake, role);
    seal_t *seal = NEW(seal_t);
    derive_key(role == ROLE_PARENT ? &seal->out : &seal->in, &shared, handshake, host_name,
               ROLE_PARENT);
    derive_key(role == ROLE_CHILD ? &seal->out : &seal->in, &shared, handshake, host_name,
               ROLE_CHILD);
    sodium_memzero(&shared, sizeof shared);
    return seal;
}

void seal_destroy(seal_t *seal)
{
    if (seal)
        sodium_memzero(seal, sizeof *seal);
    free(seal);
}

void seal_leave_payloads_clear(seal_t *seal)
{
    seal->leaves_payloads_clear = true;
}

static nonce_t next_nonce(direction_t *direction)
{
    nonce_t nonce = {0};
    store_u32(nonce.bytes, (uint32_t) direction->count);
    store_u32(nonce.bytes + sizeof(uint32_t), (uint32_t) (direction->count++ >> 32));
    return nonce;
}

static void encrypt_in_place(direction_t *direction, uint8_t *data, size_t size, uint8_t *tag)
{
    nonce_t nonce = next_nonce(direction);
    crypto_aead_chacha20poly1305_ietf_encrypt_detached(data, tag, NULL, data, size, NULL, 0, NULL,
                                                       nonce.bytes, direction->key);
}

static bool decrypt(direction_t *direction, uint8_t *to, const uint8_t *from, size_t size,
                    const uint8_t *tag)
{
    nonce_t nonce = next_nonce(direction);
    return crypto_aead_chacha20poly1305_ietf_decrypt_detached(to, NULL, from, size, tag, NULL, 0,
                                                              nonce.bytes, direction->key) == 0;
}

/* A frame that is being passed on has been read in one piece, and so has no tail. */
static span_t clear_part(const seal_t *seal, frame_t frame)
{
    message_t header;
    if (!frame_peek(frame, &header) ||
        !(header.type == MSG_RELAY || (header.type == MSG_OUTPUT && seal->leaves_payloads_clear)))
        return (span_t){0};
    unpacker_t head = {.rest = span_of(frame.head)};
    unpack_span(&head, MIN(frame.head->size, ALWAYS_SEALED_BYTES));
    return frame.tail.size > 0 ? frame.tail : head.rest;
}

frame_t seal_frame(seal_t *seal, frame_t frame)
{
    span_t clear = clear_part(seal, frame);
    size_t size = frame_size(frame) - FRAME_HEADER_BYTES - clear.size,
           from_head = MIN(size, frame.head->size - FRAME_HEADER_BYTES);
    bytes_t *sealed = bytes_create(SEAL_PREFIX_BYTES + size);
    uint8_t *prefix = sealed->data, *body = prefix + SEAL_PREFIX_BYTES;
    memcpy(prefix, frame.head->data, FRAME_HEADER_BYTES);
    store_u32(prefix + FRAME_HEADER_BYTES, (uint32_t) clear.size);
    memcpy(body, frame.head->data + FRAME_HEADER_BYTES, from_head);
    if (size > from_head)
        memcpy(body + from_head, frame.tail.data, size - from_head);
    encrypt_in_place(&seal->out, prefix, SEALED_HEADER_BYTES, prefix + SEALED_HEADER_BYTES);
    encrypt_in_place(&seal->out, body, size, body - SEAL_TAG_BYTES);
    bytes_ref(clear.owner);
    return (frame_t){sealed, clear};
}

bool seal_open_prefix(seal_t *seal, const uint8_t *prefix, uint8_t header[FRAME_HEADER_BYTES])
{
    uint8_t opened[SEALED_HEADER_BYTES];
    if (!decrypt(&seal->in, opened, prefix, sizeof opened, prefix + sizeof opened))
        return false;
    memcpy(header, opened, FRAME_HEADER_BYTES);
    seal->clear_size = load_u32(opened + FRAME_HEADER_BYTES);
    memcpy(seal->body_tag, prefix + SEAL_PREFIX_BYTES - SEAL_TAG_BYTES, SEAL_TAG_BYTES);
    return true;
}

bool seal_open_body(seal_t *seal, uint8_t *body, size_t size)
{
    return seal->clear_size <= size &&
           decrypt(&seal->in, body, body, size - seal->clear_size, seal->body_tag);
}
