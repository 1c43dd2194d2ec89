#include "opal/util/json.h"

#include <unistr.h>

/* The decoder gives U+FFFD for bytes that are no UTF-8. */
json_t *json_from_text(const char *text)
{
    enum { LONGEST_CHARACTER = 4 };
    if (!text)
        return json_null();
    size_t size = strlen(text), length = 0;
    uint8_t *valid = xmalloc(LONGEST_CHARACTER * (size + 1));
    for (size_t at = 0; at < size;) {
        ucs4_t character;
        at += (size_t) u8_mbtouc(&character, (const uint8_t *) text + at, size - at);
        length += (size_t) u8_uctomb(valid + length, character, LONGEST_CHARACTER);
    }
    json_t *value = json_stringn((const char *) valid, length);
    free(valid);
    return value;
}

json_t *json_from_strv(const strv_t *list)
{
    json_t *array = json_array();
    for (size_t i = 0; i < list->count; i++)
        json_array_append_new(array, json_from_text(list->items[i]));
    return array;
}

char *json_encode(json_t *value)
{
    char *text = json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(9));
    if (!text)
        out_of_memory();
    json_decref(value);
    return text;
}

void json_print(json_t *value)
{
    char *text = json_encode(value);
    puts(text);
    free(text);
}
