/* Lists of keys and values, as libpmix takes and gives them. */
#pragma once

#include <pmix_server.h>

#include "opal/util/mem.h"

/* The entry with this key, or NULL. */
const pmix_info_t *info_find(const pmix_info_t *info, size_t count, const char *key);

/* A list of keys and values that is being built. Zero is the empty list. */
typedef struct {
    pmix_info_t *items;
    size_t count;
} infos_t;

void infos_add(infos_t *list, const char *key, const void *value, pmix_data_type_t type);
void infos_add_u32(infos_t *list, const char *key, uint32_t value);
/* Takes the text. */
void infos_take_text(infos_t *list, const char *key, char *text);
/* Clears `inner`. */
void infos_nest(infos_t *list, const char *key, infos_t *inner);
void infos_clear(infos_t *list);
