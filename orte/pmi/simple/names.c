#include "orte/pmi/simple/names.h"

/* A port is published with its final NUL. */
void ask_about_name(request_t *request, message_type_t type, const char *name)
{
    const char *port = field(&request->command, "port");
    name_t item = {.key = name,
                   .value = {.data = (const uint8_t *) port, .size = strlen(port) + 1}};
    request_ask_head(
        request,
        (message_t){.type = type,
                    .names = {.rank = request->client->proc.rank, .items = &item, .count = 1}});
}

/* What a PMIx client has published is no text. */
const char *found_port(const reply_t *reply)
{
    span_t port = reply->name_count > 0 ? reply->names[0].value : (span_t){0};
    bool is_text = port.size > 0 && memchr(port.data, '\0', port.size) == port.data + port.size - 1;
    return is_text ? (const char *) port.data : NULL;
}
