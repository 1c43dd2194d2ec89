/* A growing list of strings that owns them: an argv, or an environment of NAME=value entries. */
#pragma once

#include "opal/util/mem.h"

/* Zero is the empty list. `items` ends with NULL once anything has been added. */
typedef struct {
    char **items;
    size_t count;
} strv_t;

void strv_add(strv_t *list, const char *text);
void strv_take(strv_t *list, char *text);
void strv_addf(strv_t *list, const char *format, ...) PRINTF_LIKE(2);
/* `items` ends with NULL, or is NULL. */
void strv_extend(strv_t *list, char *const *items);
void strv_clear(strv_t *list);
bool strv_contains(const strv_t *list, const char *text);
/* The non-empty pieces of `text` between any of `separators`. */
strv_t strv_split(const char *text, const char *separators);
char *strv_join(const strv_t *list, const char *separator);

/* The result belongs to the list. */
const char *env_get(const strv_t *env, const char *name);
void env_set(strv_t *env, const char *name, const char *value);
void env_setf(strv_t *env, const char *name, const char *format, ...) PRINTF_LIKE(3);
/* Sets a variable unless it has a value already. */
void env_default(strv_t *env, const char *name, const char *value);
void env_put(strv_t *env, const char *entry);
void env_merge(strv_t *env, const strv_t *stronger);
void env_inherit(strv_t *env, const strv_t *weaker);
/* Drops the entries that `other` has too, with the same value. */
void env_subtract(strv_t *env, const strv_t *other);
/* The entries that match any of the patterns, which end with NULL. */
strv_t env_select(const strv_t *env, const char *const *patterns);
/* Patterns are names, where a final * stands for any ending. */
void env_unset(strv_t *env, const char *pattern);
bool env_entry_matches(const char *entry, const char *pattern);
/* `patterns` ends with NULL. */
bool env_entry_matches_any(const char *entry, const char *const *patterns);
