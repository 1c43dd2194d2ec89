/* Encrypts and authenticates the frames of one link, with ChaCha20-Poly1305. Each direction has a
 * key of its own and counts its frames, so none can be replayed, reordered or reflected.
 *
 *     prefix   the frame's header and the size of its clear part, sealed; the tag of its body
 *     body     sealed, but for the clear part at its end
 *
 * Output has a clear part if payloads are not sealed. Relayed collectives always have one, as the
 * data plane has sealed them already.
 */
#pragma once

#include "orte/proto/message.h"

enum {
    SEAL_TAG_BYTES = crypto_aead_chacha20poly1305_ietf_ABYTES,
    SEAL_PREFIX_BYTES = FRAME_HEADER_BYTES + sizeof(uint32_t) + 2 * SEAL_TAG_BYTES,
};

typedef struct seal seal_t;

/* For the end that had `role` in the handshake, after which the child named its host. */
seal_t *seal_create(const handshake_t *handshake, const char *host_name, role_t role);
void seal_destroy(seal_t *seal);
/* Until this is called, it seals all output. */
void seal_leave_payloads_clear(seal_t *seal);

/* What to write in its place. The caller drops the reference. */
frame_t seal_frame(seal_t *seal, frame_t frame);

/* These two take turns, and are false for what the other end has not sealed. The first gives the
 * frame's header, and the second decrypts its body in place. */
bool seal_open_prefix(seal_t *seal, const uint8_t *prefix, uint8_t header[FRAME_HEADER_BYTES]);
bool seal_open_body(seal_t *seal, uint8_t *body, size_t size);
