#include "opal/util/idset.h"

#include <stdio.h>

#include "opal/util/text.h"

idset_t idset_of(const uint32_t *ids, size_t count)
{
    return (idset_t){xmemdup(ids, count * sizeof *ids), count};
}

void idset_add(idset_t *set, uint32_t id)
{
    *APPEND(set->items, set->count) = id;
}

void idset_remove(idset_t *set, uint32_t id)
{
    size_t kept = 0;
    for (size_t i = 0; i < set->count; i++)
        if (set->items[i] != id)
            set->items[kept++] = set->items[i];
    set->count = kept;
}

void idset_sort(idset_t *set)
{
    set->count = ids_sort_unique(set->items, set->count);
}

idset_t idset_take(idset_t *set)
{
    idset_t taken = *set;
    *set = (idset_t){0};
    return taken;
}

void idset_clear(idset_t *set)
{
    free(idset_take(set).items);
}

phrase_t phrase_of(const char *format, ...)
{
    phrase_t phrase;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(phrase.text, sizeof phrase.text, format, arguments);
    va_end(arguments);
    return phrase;
}

phrase_t phrase_take(char *text)
{
    phrase_t phrase = phrase_of("%s", text);
    free(text);
    return phrase;
}

static int rising(const void *a, const void *b)
{
    uint32_t left = *(const uint32_t *) a, right = *(const uint32_t *) b;
    return (left > right) - (left < right);
}

size_t ids_sort_unique(uint32_t *numbers, size_t count)
{
    if (count > 1)
        qsort(numbers, count, sizeof *numbers, rising);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (kept == 0 || numbers[i] != numbers[kept - 1])
            numbers[kept++] = numbers[i];
    return kept;
}

const uint32_t *ids_find(const uint32_t *numbers, size_t count, uint32_t number)
{
    return count > 0 ? bsearch(&number, numbers, count, sizeof *numbers, rising) : NULL;
}

static char *compress(const uint32_t *numbers, size_t count, size_t most_runs)
{
    draft_t draft;
    FILE *out = draft_open(&draft);
    size_t first = 0;
    for (size_t runs = 0, end; first < count && runs < most_runs; runs++, first = end) {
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

char *ids_compress(const uint32_t *numbers, size_t count)
{
    return compress(numbers, count, MAX_SHOWN_RUNS);
}

char *ids_compress_all(const uint32_t *numbers, size_t count)
{
    return compress(numbers, count, SIZE_MAX);
}
