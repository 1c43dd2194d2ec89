#include "orte/pmi/pmix/infos.h"

#include <pmix.h>

#include "opal/util/text.h"

const pmix_info_t *info_find(const pmix_info_t *info, size_t count, const char *key)
{
    for (size_t i = 0; i < count; i++)
        if (same_text(info[i].key, key))
            return &info[i];
    return NULL;
}

void infos_add(infos_t *list, const char *key, const void *value, pmix_data_type_t type)
{
    PMIx_Info_load(APPEND(list->items, list->count), key, value, type);
}

void infos_add_u32(infos_t *list, const char *key, uint32_t value)
{
    infos_add(list, key, &value, PMIX_UINT32);
}

void infos_take_text(infos_t *list, const char *key, char *text)
{
    infos_add(list, key, text, PMIX_STRING);
    free(text);
}

void infos_nest(infos_t *list, const char *key, infos_t *inner)
{
    infos_add(list, key, &(pmix_data_array_t){PMIX_INFO, inner->count, inner->items},
              PMIX_DATA_ARRAY);
    infos_clear(inner);
}

void infos_clear(infos_t *list)
{
    for (size_t i = 0; i < list->count; i++)
        PMIX_INFO_DESTRUCT(&list->items[i]);
    free(list->items);
    *list = (infos_t){0};
}
