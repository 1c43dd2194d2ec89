/* Sets of ranks or daemons, as rising arrays. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { MAX_SHOWN_RUNS = 24 }; /* in a message */

/* Sorts, drops repeats, and returns how many are left. */
size_t numbers_sort_unique(uint32_t *numbers, size_t count);

/* Where a number is among rising ones, or NULL. */
const uint32_t *numbers_find(const uint32_t *numbers, size_t count, uint32_t number);
/* "0-3,8" for rising numbers, cut short after MAX_SHOWN_RUNS. Caller frees. */
char *numbers_compress(const uint32_t *numbers, size_t count);
