#include "opal/util/idset.h"

#include <stdio.h>

#include "opal/util/numbers.h"

idset_t idset_of(const uint32_t *ids, size_t count)
{
    return (idset_t){xmemdup(ids, count * sizeof *ids), count};
}

void idset_add(idset_t *set, uint32_t id)
{
    *APPEND(set->items, set->count) = id;
}

void idset_sort(idset_t *set)
{
    set->count = numbers_sort_unique(set->items, set->count);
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
