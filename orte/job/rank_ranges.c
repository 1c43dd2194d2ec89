#include "orte/job/rank_ranges.h"

#include "opal/util/bounds.h"
#include "opal/util/text.h"

static bool parse_range(char *text, struct rank_range *range)
{
    const char *first = strsep(&text, "-"), *last = text ? text : first;
    return parse_count(first, 0, MAX_RANKS, &range->first) &&
           parse_count(last, range->first, MAX_RANKS, &range->last);
}

static int by_first(const void *a, const void *b)
{
    const struct rank_range *left = a, *right = b;
    return (left->first > right->first) - (left->first < right->first);
}

static void sort_and_merge(rank_ranges_t *ranges)
{
    qsort(ranges->items, ranges->count, sizeof *ranges->items, by_first);
    struct rank_range *kept = ranges->items;
    for (size_t i = 1; i < ranges->count; i++) {
        if (ranges->items[i].first <= kept->last + 1)
            kept->last = MAX(kept->last, ranges->items[i].last);
        else
            *++kept = ranges->items[i];
    }
    ranges->count = (size_t) (kept + 1 - ranges->items);
}

bool rank_ranges_parse(const char *text, rank_ranges_t *ranges)
{
    char *copy = xstrdup(text);
    bool is_sound = true;
    free(ranges->items);
    *ranges = (rank_ranges_t){0};
    for (char *rest = copy; is_sound && rest;)
        is_sound = parse_range(strsep(&rest, ","), APPEND(ranges->items, ranges->count));
    free(copy);
    if (is_sound)
        sort_and_merge(ranges);
    return is_sound;
}

static int compare_with_range(const void *key, const void *item)
{
    uint32_t rank = *(const uint32_t *) key;
    const struct rank_range *range = item;
    return (rank > range->last) - (rank < range->first);
}

bool rank_ranges_contain(const rank_ranges_t *ranges, uint32_t rank)
{
    return ranges->count > 0 &&
           bsearch(&rank, ranges->items, ranges->count, sizeof *ranges->items, compare_with_range);
}

uint32_t rank_ranges_count_ranks(const rank_ranges_t *ranges)
{
    uint32_t count = 0;
    for (size_t i = 0; i < ranges->count; i++)
        count += ranges->items[i].last - ranges->items[i].first + 1;
    return count;
}

static void code_range(codec_t *codec, struct rank_range *range)
{
    code_u32(codec, &range->first);
    code_u32(codec, &range->last);
}

void code_rank_ranges(codec_t *codec, rank_ranges_t *ranges)
{
    CODE_ARRAY(codec, ranges->items, ranges->count, code_range);
}
