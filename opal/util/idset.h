/* A set of ranks or daemons. Most are collected only to be named in a message. */
#pragma once

#include "opal/util/mem.h"

/* Zero is the empty set. The ids are in any order, and may be repeated, until idset_sort. */
typedef struct {
    uint32_t *items;
    size_t count;
} idset_t;

/* A copy. */
idset_t idset_of(const uint32_t *ids, size_t count);
void idset_add(idset_t *set, uint32_t id);
void idset_remove(idset_t *set, uint32_t id);
/* Leaves the ids rising, without repeats. */
void idset_sort(idset_t *set);
/* Moves the ids to the result, and leaves the set empty. */
idset_t idset_take(idset_t *set);
void idset_clear(idset_t *set);

/* The same for ids that are kept in a plain array. */

enum { MAX_SHOWN_RUNS = 24 }; /* in a message */

/* Sorts, drops repeats, and returns how many are left. */
size_t ids_sort_unique(uint32_t *numbers, size_t count);

/* Where a number is among rising ones, or NULL. */
const uint32_t *ids_find(const uint32_t *numbers, size_t count, uint32_t number);
/* "0-3,8" for rising numbers, cut short after MAX_SHOWN_RUNS. Caller frees. */
char *ids_compress(const uint32_t *numbers, size_t count);
/* The same, however long. */
char *ids_compress_all(const uint32_t *numbers, size_t count);

/* Part of a message. It is passed by value, so that nobody has to free it. */
typedef struct {
    char text[2048];
} phrase_t;

phrase_t phrase_of(const char *format, ...) PRINTF_LIKE(1);

/* Frees the text. */
phrase_t phrase_take(char *text);
