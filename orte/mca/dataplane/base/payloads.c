#include "orte/mca/dataplane/base/payloads.h"

enum {
    TAG_BYTES = crypto_aead_xchacha20poly1305_ietf_ABYTES,
    NONCE_BYTES = crypto_aead_xchacha20poly1305_ietf_NPUBBYTES,
    TAIL_PREFIX_BYTES = NONCE_BYTES + TAG_BYTES,
    TAILS_KEPT = 32,
};

/* Each holds a reference, so no other bytes can come to lie where `plain` does. */
typedef struct {
    span_t plain, sealed;
} tail_t;

struct payloads {
    const stamp_key_t *key;
    tail_t tails[TAILS_KEPT];
    size_t next;
};

payloads_t *payloads_create(const stamp_key_t *key)
{
    return xmemdup(&(payloads_t){.key = key}, sizeof(payloads_t));
}

static void keep(payloads_t *payloads, tail_t tail)
{
    tail_t *slot = &payloads->tails[payloads->next++ % TAILS_KEPT];
    bytes_ref(tail.plain.owner);
    bytes_ref(tail.sealed.owner);
    bytes_unref(slot->plain.owner);
    bytes_unref(slot->sealed.owner);
    *slot = tail;
}

void payloads_forget(payloads_t *payloads)
{
    for (size_t i = 0; i < TAILS_KEPT; i++)
        keep(payloads, (tail_t){0});
}

void payloads_destroy(payloads_t *payloads)
{
    payloads_forget(payloads);
    free(payloads);
}

/* A tail takes the nonce of the first message that it is sent in, with a mark. */
static void make_nonce(uint8_t nonce[NONCE_BYTES], const stamp_t *stamp, bool is_for_tail)
{
    const uint32_t words[NONCE_BYTES / sizeof(uint32_t)] = {
        stamp->source, stamp->destination, (uint32_t) stamp->number,
        (uint32_t) (stamp->number >> 32), is_for_tail};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        store_u32(nonce + i * sizeof *words, words[i]);
}

/* The caller drops the reference. */
static span_t seal_tail(payloads_t *payloads, span_t plain, const stamp_t *stamp)
{
    for (const tail_t *tail = payloads->tails; tail < payloads->tails + TAILS_KEPT; tail++) {
        if (tail->plain.data == plain.data && tail->plain.size == plain.size) {
            bytes_ref(tail->sealed.owner);
            return tail->sealed;
        }
    }
    bytes_t *sealed = bytes_create(TAIL_PREFIX_BYTES + plain.size);
    make_nonce(sealed->data, stamp, true);
    crypto_aead_xchacha20poly1305_ietf_encrypt_detached(
        sealed->data + TAIL_PREFIX_BYTES, sealed->data + NONCE_BYTES, NULL, plain.data, plain.size,
        NULL, 0, NULL, sealed->data, payloads->key->for_payloads);
    if (plain.owner)
        keep(payloads, (tail_t){plain, span_of(sealed)});
    return span_of(sealed);
}

frame_t payloads_seal(payloads_t *payloads, frame_t frame, const stamp_t *stamp)
{
    frame_t sealed = {bytes_create(sizeof(uint32_t) + frame.head->size + TAG_BYTES),
                      frame.tail.size > 0 ? seal_tail(payloads, frame.tail, stamp) : (span_t){0}};
    uint8_t nonce[NONCE_BYTES];
    make_nonce(nonce, stamp, false);
    store_u32(sealed.head->data, (uint32_t) frame.head->size);
    crypto_aead_xchacha20poly1305_ietf_encrypt(sealed.head->data + sizeof(uint32_t), NULL,
                                               frame.head->data, frame.head->size, sealed.tail.data,
                                               MIN(sealed.tail.size, TAIL_PREFIX_BYTES), NULL,
                                               nonce, payloads->key->for_payloads);
    frame_unref(frame);
    return sealed;
}

static bool open_tail(payloads_t *payloads, span_t sealed, span_t *plain)
{
    bytes_t *opened = bytes_create(sealed.size - TAIL_PREFIX_BYTES);
    *plain = span_of(opened);
    if (crypto_aead_xchacha20poly1305_ietf_decrypt_detached(
            opened->data, NULL, sealed.data + TAIL_PREFIX_BYTES, opened->size,
            sealed.data + NONCE_BYTES, NULL, 0, sealed.data, payloads->key->for_payloads) != 0)
        return false;
    if (sealed.owner)
        keep(payloads, (tail_t){*plain, sealed});
    return true;
}

bool payloads_open(payloads_t *payloads, span_t sealed, const stamp_t *stamp, frame_t *frame)
{
    unpacker_t in = {.rest = sealed};
    size_t size = unpack_u32(&in);
    span_t head = unpack_span(&in, size + TAG_BYTES), tail = in.rest;
    if (in.failed || (tail.size > 0 && tail.size <= TAIL_PREFIX_BYTES))
        return false;
    uint8_t nonce[NONCE_BYTES];
    make_nonce(nonce, stamp, false);
    *frame = (frame_t){.head = bytes_create(size)};
    bool ok = crypto_aead_xchacha20poly1305_ietf_decrypt(
                  frame->head->data, NULL, NULL, head.data, head.size, tail.data,
                  MIN(tail.size, TAIL_PREFIX_BYTES), nonce, payloads->key->for_payloads) == 0 &&
              (tail.size == 0 || open_tail(payloads, tail, &frame->tail));
    if (!ok)
        frame_unref(*frame);
    return ok;
}
