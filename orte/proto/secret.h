/* The secret of one launch, and the proofs of it that the two ends of a control link exchange:
 *
 *     child  -> parent   MSG_HELLO      its number, a nonce and its public key
 *     parent -> child    MSG_CHALLENGE  a nonce, its public key, and a proof over all those
 *     child  -> parent   MSG_PROOF      a different proof over them
 *
 * All that follows is sealed, as net/seal.h describes, with keys that come of an X25519 exchange.
 * So the secret alone, which launch agents carry, opens no traffic.
 */
#pragma once

#include <sodium.h>

#include "opal/util/problem.h"
#include "opal/util/wire.h"

typedef struct {
    uint8_t key[crypto_auth_KEYBYTES];
} secret_t;

typedef enum { ROLE_PARENT = 1, ROLE_CHILD } role_t;

typedef struct {
    uint8_t bytes[crypto_kx_PUBLICKEYBYTES];
} public_key_t;

typedef struct {
    public_key_t child_key, parent_key;
    uint8_t child_nonce[16];
    uint8_t parent_nonce[16];
    uint32_t daemon;
    bool is_reconnecting; /* the child has been welcomed before */
} handshake_t;

typedef struct {
    uint8_t bytes[crypto_auth_BYTES];
} proof_t;

secret_t secret_generate(void);
bool secret_read_file(const char *path, secret_t *secret, problem_t *problem);

/* This process's public key, which is made on first use. Its private half never leaves memory. */
public_key_t handshake_own_key(void);
/* What only the two ends can work out. */
secret_t handshake_exchange(const handshake_t *handshake, role_t own_role);

/* All that a proof or a key is bound to. */
void handshake_pack(packer_t *packer, const handshake_t *handshake, role_t role);
proof_t handshake_prove(const handshake_t *handshake, const secret_t *secret, role_t role);
bool handshake_verify(const handshake_t *handshake, const secret_t *secret, role_t role,
                      const proof_t *proof);

/* 16 unguessable hexadecimal digits. */
typedef struct {
    char text[17];
} token_t;

token_t token_generate(void);

/* Why a peer of another version is refused. The peer has proved nothing, so its text is filtered.
 * Caller frees. */
char *handshake_describe_version(const char *version);
