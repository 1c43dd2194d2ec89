#include "orte/pmi/compat/handshake.h"

#include "opal/util/text.h"

/* A PMIx message starts with an index, a tag and its length, padded to a multiple of a word. */
enum { LENGTH_AT = 8, HEADER_BYTES = sizeof(size_t) == 8 ? 16 : 12 };

/* "" if it has no end. */
static const char *read_text(unpacker_t *in)
{
    const uint8_t *end = in->rest.size ? memchr(in->rest.data, '\0', in->rest.size) : NULL;
    in->failed |= !end;
    return in->failed ? ""
                      : (const char *) unpack_span(in, (size_t) (end - in->rest.data) + 1).data;
}

static bool read_job(const token_t *launch, const char *nspace, uint32_t *job)
{
    const char *id = strstr(nspace, launch->text), *at = id ? id + strlen(launch->text) : "";
    return *at == '@' && parse_count(at + 1, 1, UINT32_MAX, job);
}

/* The security module and a credential; the kind of client; its user unless it is a plain one; its
 * name; and its version. */
static bool read_body(const token_t *launch, unpacker_t *in, pmix_client_t *client)
{
    enum {
        PLAIN = 0,
        TOOL = 3,
        NAMED_TOOL,
        TOOL_AS_RANK,
        LAUNCHER,
        NAMED_LAUNCHER,
        LAUNCHER_AS_RANK
    };
    read_text(in);
    unpack_span(in, __builtin_bswap32(unpack_u32(in)));
    uint8_t kind = unpack_u8(in);
    unpack_span(in, kind == PLAIN ? 0 : 2 * sizeof(uint32_t));
    *client = (pmix_client_t){0};
    if (kind != PLAIN && kind != TOOL_AS_RANK && kind != LAUNCHER_AS_RANK)
        return !in->failed && kind >= TOOL && kind <= NAMED_LAUNCHER;
    bool is_ours = read_job(launch, read_text(in), &client->job);
    client->rank = __builtin_bswap32(unpack_u32(in));
    snprintf(client->version, sizeof client->version, "%s", read_text(in));
    return is_ours && !in->failed;
}

handshake_state_t handshake_read(const token_t *launch, span_t start, size_t *needed,
                                 pmix_client_t *client)
{
    uint32_t length = 0;
    if (start.size >= HEADER_BYTES)
        memcpy(&length, start.data + LENGTH_AT, sizeof length);
    if (length > LONGEST_HANDSHAKE - HEADER_BYTES)
        return HANDSHAKE_FOREIGN;
    *needed = HEADER_BYTES + length;
    if (start.size < *needed)
        return HANDSHAKE_PARTIAL;
    unpacker_t body = {.rest = {.data = start.data + HEADER_BYTES, .size = length}};
    return read_body(launch, &body, client) ? HANDSHAKE_WHOLE : HANDSHAKE_FOREIGN;
}
