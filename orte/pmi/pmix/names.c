/* Upcalls that publish and look up names. */
#include "opal/util/log.h"
#include "opal/util/text.h"
#include "orte/pmi/pmix/calls.h"
#include "orte/pmi/pmix/upcalls.h"

typedef struct {
    reply_fn *finish;
    pmix_op_cbfunc_t with_status;
    pmix_lookup_cbfunc_t with_names;
    void *callback_data;
} call_t;

/* Frees the names and their values. */
static pmix_status_t post_names(call_t call, message_type_t type, const pmix_proc_t *proc,
                                names_request_t names)
{
    proc_t asker = proc_from_pmix(proc);
    names.rank = asker.rank;
    if (asker.job)
        call_host(&(message_t){.type = type, .job = asker.job, .names = names},
                  (replier_t){call.finish, xmemdup(&call, sizeof call)});
    for (size_t i = 0; i < names.count; i++)
        bytes_unref(names.items[i].value.owner);
    free(names.items);
    return asker.job ? PMIX_SUCCESS : PMIX_ERR_NOT_SUPPORTED; /* for a tool */
}

static void finish_with_status(void *context, const reply_t *reply)
{
    call_t *call = context;
    call->with_status(status_to_pmix(reply->status), call->callback_data);
    free(call);
}

static bool is_directive(const pmix_info_t *info)
{
    return after_prefix(info->key, "pmix.") != NULL;
}

static pmix_status_t publish(const pmix_proc_t *proc, const pmix_info_t info[], size_t count,
                             pmix_op_cbfunc_t callback, void *data)
{
    const pmix_info_t *persistence = info_find(info, count, PMIX_PERSISTENCE);
    names_request_t names = {.until_read = persistence && persistence->value.data.persist ==
                                                              PMIX_PERSIST_FIRST_READ};
    for (size_t i = 0; i < count; i++)
        if (!is_directive(&info[i]))
            *APPEND(names.items, names.count) = (name_t){
                .key = info[i].key, .value = span_of(data_pack(&info[i].value, PMIX_VALUE))};
    return post_names(
        (call_t){.finish = finish_with_status, .with_status = callback, .callback_data = data},
        MSG_PUBLISH, proc, names);
}

static names_request_t list_keys(char **keys)
{
    names_request_t names = {0};
    for (; keys && *keys; keys++)
        APPEND(names.items, names.count)->key = *keys;
    return names;
}

static pmix_status_t unpublish(const pmix_proc_t *proc, char **keys, const pmix_info_t info[],
                               size_t count, pmix_op_cbfunc_t callback, void *data)
{
    return post_names(
        (call_t){.finish = finish_with_status, .with_status = callback, .callback_data = data},
        MSG_UNPUBLISH, proc, list_keys(keys));
}

static void finish_lookup(void *context, const reply_t *reply)
{
    call_t *call = context;
    unsigned status = reply->status;
    pmix_pdata_t *found = NEW_ARRAY(pmix_pdata_t, reply->name_count);
    for (size_t i = 0; i < reply->name_count; i++) {
        found[i].proc = proc_to_pmix(reply->names[i].owner);
        snprintf(found[i].key, sizeof found[i].key, "%s", reply->names[i].key);
        if (!data_unpack(reply->names[i].value, &found[i].value, PMIX_VALUE))
            status = REPLY_NOT_FOUND; /* an MPICH program published it */
    }
    call->with_names(status_to_pmix(status), status == REPLY_OK ? found : NULL,
                     status == REPLY_OK ? reply->name_count : 0, call->callback_data);
    for (size_t i = 0; i < reply->name_count; i++)
        PMIX_VALUE_DESTRUCT(&found[i].value);
    free(found);
    free(call);
}

static pmix_status_t lookup(const pmix_proc_t *proc, char **keys, const pmix_info_t info[],
                            size_t count, pmix_lookup_cbfunc_t callback, void *data)
{
    names_request_t names = list_keys(keys);
    names.waits = info_is_true(info_find(info, count, PMIX_WAIT));
    names.seconds = info_timeout(info, count);
    return post_names(
        (call_t){.finish = finish_lookup, .with_names = callback, .callback_data = data},
        MSG_LOOKUP, proc, names);
}

void names_fill_module(pmix_server_module_t *module)
{
    module->publish = publish;
    module->unpublish = unpublish;
    module->lookup = lookup;
}
