#include "orte/proto/secret.h"

#include <errno.h>
#include <sys/stat.h>

#include "opal/sys/files.h"
#include "opal/util/text.h"

enum { SHORTEST_SECRET = 16 };

secret_t secret_generate(void)
{
    secret_t secret;
    crypto_auth_keygen(secret.key);
    return secret;
}

bool secret_read_file(const char *path, secret_t *secret, problem_t *problem)
{
    size_t size;
    struct stat status;
    char *text = file_read(path, &size);
    if (!text || stat(path, &status) != 0) {
        free(text);
        return refuse(problem, "cannot read the secret file %s: %s", path, strerror(errno));
    }
    while (size > 0 && strchr(" \t\r\n", text[size - 1]))
        size--;
    crypto_generichash(secret->key, sizeof secret->key, (const uint8_t *) text, size, NULL, 0);
    sodium_memzero(text, size);
    free(text);
    if (status.st_mode & S_IRWXO)
        return refuse(problem, "the secret file %s is open to every user; run chmod 600 on it",
                      path);
    return size >= SHORTEST_SECRET || refuse(problem,
                                             "the secret in %s is shorter than %d bytes; make one "
                                             "with: head -c 32 /dev/urandom | base64",
                                             path, SHORTEST_SECRET);
}

static struct {
    bool is_made;
    public_key_t public;
    uint8_t private[crypto_kx_SECRETKEYBYTES];
} own;

public_key_t handshake_own_key(void)
{
    if (!own.is_made)
        crypto_kx_keypair(own.public.bytes, own.private);
    own.is_made = true;
    return own.public;
}

/* With a key that is no good, the result is random, so that nothing can be read. */
secret_t handshake_exchange(const handshake_t *handshake, role_t own_role)
{
    secret_t shared, unused;
    public_key_t key = handshake_own_key();
    int status = own_role == ROLE_PARENT
                     ? crypto_kx_server_session_keys(shared.key, unused.key, key.bytes, own.private,
                                                     handshake->child_key.bytes)
                     : crypto_kx_client_session_keys(unused.key, shared.key, key.bytes, own.private,
                                                     handshake->parent_key.bytes);
    return status == 0 ? shared : secret_generate();
}

void handshake_pack(packer_t *packer, const handshake_t *handshake, role_t role)
{
    pack_u8(packer, (uint8_t) role);
    pack_u32(packer, handshake->daemon);
    pack_u8(packer, handshake->is_reconnecting);
    pack_raw(packer, &handshake->child_key, sizeof handshake->child_key);
    pack_raw(packer, &handshake->parent_key, sizeof handshake->parent_key);
    pack_raw(packer, handshake->child_nonce, sizeof handshake->child_nonce);
    pack_raw(packer, handshake->parent_nonce, sizeof handshake->parent_nonce);
}

proof_t handshake_prove(const handshake_t *handshake, const secret_t *secret, role_t role)
{
    packer_t packer = {0};
    handshake_pack(&packer, handshake, role);
    bytes_t *transcript = packer_finish(&packer);
    proof_t proof;
    crypto_auth(proof.bytes, transcript->data, transcript->size, secret->key);
    bytes_unref(transcript);
    return proof;
}

bool handshake_verify(const handshake_t *handshake, const secret_t *secret, role_t role,
                      const proof_t *proof)
{
    proof_t expected = handshake_prove(handshake, secret, role);
    return sodium_memcmp(expected.bytes, proof->bytes, sizeof expected.bytes) == 0;
}

token_t token_generate(void)
{
    token_t token;
    uint8_t random[sizeof token.text / 2];
    randombytes_buf(random, sizeof random);
    sodium_bin2hex(token.text, sizeof token.text, random, sizeof random);
    return token;
}

char *handshake_describe_version(const char *version)
{
    size_t length = strspn(version, "0123456789.-+abcdefghijklmnopqrstuvwxyz");
    return xasprintf("it is Rollcall %.*s, and this is " PACKAGE_VERSION, (int) MIN(length, 32),
                     version);
}
