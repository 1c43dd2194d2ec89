#include "opal/util/json.h"

json_t *json_from_text(const char *text)
{
    json_t *value = text ? json_string(text) : json_null();
    if (value || !text)
        return value;
    char *plain = xstrdup(text);
    for (char *at = plain; *at; at++)
        if ((unsigned char) *at > 127)
            *at = '?';
    value = json_string(plain);
    free(plain);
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
