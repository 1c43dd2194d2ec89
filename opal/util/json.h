/* Jansson, made safe for users' text. */
#pragma once

#include <jansson.h>

#include "opal/util/strv.h"

/* Bytes that are no UTF-8 become U+FFFD. NULL gives null. */
json_t *json_from_text(const char *text);
json_t *json_from_strv(const strv_t *list);

/* One line. Takes the reference; the caller frees the result. */
char *json_encode(json_t *value);

/* The same, onto stdout. */
void json_print(json_t *value);
