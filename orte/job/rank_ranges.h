/* A list of ranks as a user writes it, such as 0,4-7. */
#pragma once

#include "opal/util/codec.h"

/* The ranges rise, and neither overlap nor touch. Zero is the empty list. */
typedef struct {
    struct rank_range {
        uint32_t first, last;
    } * items;
    size_t count;
} rank_ranges_t;

/* Replaces the list. The text's ranges may come in any order, and overlap. False if the text is
 * empty or malformed. */
bool rank_ranges_parse(const char *text, rank_ranges_t *ranges);
bool rank_ranges_contain(const rank_ranges_t *ranges, uint32_t rank);
uint32_t rank_ranges_count_ranks(const rank_ranges_t *ranges);

void code_rank_ranges(codec_t *codec, rank_ranges_t *ranges);
