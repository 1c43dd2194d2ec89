/* Lists of keys and values, as libpmix takes and gives them. */
#pragma once

#include <pmix_server.h>

#include "opal/util/mem.h"
#include "opal/util/wire.h"

/* The entry with this key, or NULL. */
const pmix_info_t *info_find(const pmix_info_t *info, size_t count, const char *key);

/* Its value if that is text, or NULL. */
const char *info_text(const pmix_info_t *info, size_t count, const char *key);
/* A key without a value counts as true, and NULL as false. */
bool info_is_true(const pmix_info_t *info);
/* In seconds, or 0 for none. */
double info_timeout(const pmix_info_t *info, size_t count);

/* One item, as libpmix packs it. */
bytes_t *data_pack(const void *item, pmix_data_type_t type);
bool data_unpack(span_t packed, void *item, pmix_data_type_t type);

/* A list of keys and values that is being built. Zero is the empty list. */
typedef struct {
    pmix_info_t *items;
    size_t count;
} infos_t;

void infos_add(infos_t *list, const char *key, const void *value, pmix_data_type_t type);
void infos_add_u32(infos_t *list, const char *key, uint32_t value);
/* Takes the text. */
void infos_take_text(infos_t *list, const char *key, char *text);
/* Both take the array, which must be on the heap. */
void infos_take_array(infos_t *list, const char *key, pmix_data_array_t array);
void infos_take_procs(infos_t *list, const char *key, pmix_proc_t *procs, size_t count);
/* Clears `inner`. */
void infos_nest(infos_t *list, const char *key, infos_t *inner);
void infos_clear(infos_t *list);
