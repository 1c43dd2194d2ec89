/* The secret of one launch, and the proofs of it that the two ends of a control link exchange:
 *
 *     child  -> parent   MSG_HELLO      its number and a nonce
 *     parent -> child    MSG_CHALLENGE  a nonce, and a proof over both
 *     child  -> parent   MSG_PROOF      a different proof over both
 */
#pragma once

#include <sodium.h>

#include "opal/util/problem.h"

typedef struct {
    uint8_t key[crypto_auth_KEYBYTES];
} secret_t;

typedef enum { ROLE_PARENT = 1, ROLE_CHILD } role_t;

typedef struct {
    uint8_t child_nonce[16];
    uint8_t parent_nonce[16];
    uint32_t daemon;
} handshake_t;

typedef struct {
    uint8_t bytes[crypto_auth_BYTES];
} proof_t;

secret_t secret_generate(void);
bool secret_read_file(const char *path, secret_t *secret, problem_t *problem);

proof_t handshake_prove(const handshake_t *handshake, const secret_t *secret, role_t role);
bool handshake_verify(const handshake_t *handshake, const secret_t *secret, role_t role,
                      const proof_t *proof);

/* 16 unguessable hexadecimal digits. */
typedef struct {
    char text[17];
} token_t;

token_t token_generate(void);
