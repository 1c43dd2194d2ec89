#include "opal/util/numbers.h"

#include <stdio.h>
#include <stdlib.h>

#include "opal/util/text.h"

static int rising(const void *a, const void *b)
{
    uint32_t left = *(const uint32_t *) a, right = *(const uint32_t *) b;
    return (left > right) - (left < right);
}

size_t numbers_sort_unique(uint32_t *numbers, size_t count)
{
    if (count > 1)
        qsort(numbers, count, sizeof *numbers, rising);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (kept == 0 || numbers[i] != numbers[kept - 1])
            numbers[kept++] = numbers[i];
    return kept;
}

const uint32_t *numbers_find(const uint32_t *numbers, size_t count, uint32_t number)
{
    return count > 0 ? bsearch(&number, numbers, count, sizeof *numbers, rising) : NULL;
}

char *numbers_compress(const uint32_t *numbers, size_t count)
{
    draft_t draft;
    FILE *out = draft_open(&draft);
    size_t first = 0;
    for (size_t runs = 0, end; first < count && runs < MAX_SHOWN_RUNS; runs++, first = end) {
        for (end = first + 1; end < count && numbers[end] == numbers[end - 1] + 1; end++)
            continue;
        fprintf(out, "%s%u", first ? "," : "", numbers[first]);
        if (end - first > 1)
            fprintf(out, "-%u", numbers[end - 1]);
    }
    if (first < count)
        fprintf(out, " and %zu more", count - first);
    return draft_close(&draft);
}
