#include "orte/pmi/pmix/infos.h"

#include <pmix.h>
#include <stdio.h>
#include <sys/param.h>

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

/* Loading it would copy it. */
void infos_take_array(infos_t *list, const char *key, pmix_data_array_t array)
{
    pmix_info_t *info = APPEND(list->items, list->count);
    snprintf(info->key, sizeof info->key, "%s", key);
    info->value =
        (pmix_value_t){.type = PMIX_DATA_ARRAY, .data.darray = xmemdup(&array, sizeof array)};
}

void infos_take_procs(infos_t *list, const char *key, pmix_proc_t *procs, size_t count)
{
    infos_take_array(list, key,
                     (pmix_data_array_t){.type = PMIX_PROC, .size = count, .array = procs});
}

void infos_nest(infos_t *list, const char *key, infos_t *inner)
{
    infos_take_array(
        list, key,
        (pmix_data_array_t){.type = PMIX_INFO, .size = inner->count, .array = inner->items});
    *inner = (infos_t){0};
}

const char *info_text(const pmix_info_t *info, size_t count, const char *key)
{
    const pmix_info_t *found = info_find(info, count, key);
    return found && found->value.type == PMIX_STRING ? found->value.data.string : NULL;
}

bool info_is_true(const pmix_info_t *info)
{
    return info && (info->value.type != PMIX_BOOL || info->value.data.flag);
}

double info_timeout(const pmix_info_t *info, size_t count)
{
    const pmix_info_t *timeout = info_find(info, count, PMIX_TIMEOUT);
    double seconds = 0;
    pmix_status_t status = PMIX_ERR_NOT_FOUND;
    if (timeout)
        PMIX_VALUE_GET_NUMBER(status, &timeout->value, seconds, double);
    return status == PMIX_SUCCESS && seconds > 0 ? MIN(seconds, INT32_MAX) : 0;
}

bytes_t *data_pack(const void *item, pmix_data_type_t type)
{
    pmix_data_buffer_t buffer = {0};
    PMIx_Data_pack(NULL, &buffer, (void *) item, 1, type);
    bytes_t *packed = bytes_copy(buffer.base_ptr, buffer.bytes_used);
    free(buffer.base_ptr);
    return packed;
}

bool data_unpack(span_t packed, void *item, pmix_data_type_t type)
{
    char *copy = xmemdup(packed.data, packed.size);
    pmix_data_buffer_t buffer = {.base_ptr = copy,
                                 .pack_ptr = copy + packed.size,
                                 .unpack_ptr = copy,
                                 .bytes_allocated = packed.size,
                                 .bytes_used = packed.size};
    pmix_status_t status = PMIx_Data_unpack(NULL, &buffer, item, &(int32_t){1}, type);
    free(copy);
    return status == PMIX_SUCCESS;
}

void infos_clear(infos_t *list)
{
    for (size_t i = 0; i < list->count; i++)
        PMIX_INFO_DESTRUCT(&list->items[i]);
    free(list->items);
    *list = (infos_t){0};
}
