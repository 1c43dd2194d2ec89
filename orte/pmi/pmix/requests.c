/* Upcalls that the head must answer: spawning, and publishing and looking up names. */
#include "opal/util/log.h"
#include "opal/util/text.h"
#include "orte/pmi/pmix/upcalls.h"
#include "orte/pmi/spawn_info.h"

typedef struct {
    frame_t request; /* encoded, since libpmix keeps what it passes */
    char *refusal;   /* why it is not worth sending */
    reply_fn *finish;
    pmix_op_cbfunc_t with_status;
    pmix_lookup_cbfunc_t with_names;
    pmix_spawn_cbfunc_t with_job;
    void *callback_data;
} call_t;

static void on_call(void *context)
{
    call_t *call = context;
    frame_t frame = call->request;
    char *refusal = call->refusal;
    message_t request;
    if (message_decode(span_of(frame.head), frame.tail, 0, &request) && !refusal)
        site.host->request(site.host->context, &request, (replier_t){call->finish, call});
    else
        call->finish(call, &(reply_t){.status = REPLY_FAILED});
    if (refusal)
        log_notice("rank %u cannot spawn: %s", request.spawn.rank, refusal);
    free(refusal);
    message_release(&request);
    frame_unref(frame);
}

static pmix_status_t post(call_t call, const message_t *request)
{
    call.request = message_encode(request);
    loop_post(site.host->loop, on_call, xmemdup(&call, sizeof call));
    return PMIX_SUCCESS;
}

/* Frees the names and their values. */
static pmix_status_t post_names(call_t call, message_type_t type, const pmix_proc_t *proc,
                                names_request_t names)
{
    proc_t asker = proc_from_pmix(proc);
    names.rank = asker.rank;
    post(call, &(message_t){type, asker.job, .names = names});
    for (size_t i = 0; i < names.count; i++)
        bytes_unref(names.items[i].value.owner);
    free(names.items);
    return PMIX_SUCCESS;
}

static void finish_with_status(void *context, const reply_t *reply)
{
    call_t *call = context;
    call->with_status(status_to_pmix(reply->status), call->callback_data);
    free(call);
}

static span_t pack_value(const pmix_value_t *value)
{
    pmix_data_buffer_t buffer = {0};
    PMIx_Data_pack(NULL, &buffer, (void *) value, 1, PMIX_VALUE);
    bytes_t *packed = bytes_copy(buffer.base_ptr, buffer.bytes_used);
    free(buffer.base_ptr);
    return span_of(packed);
}

static bool unpack_value(span_t packed, pmix_value_t *value)
{
    char *copy = xmemdup(packed.data, packed.size);
    pmix_data_buffer_t buffer = {copy, copy + packed.size, copy, packed.size, packed.size};
    pmix_status_t status = PMIx_Data_unpack(NULL, &buffer, value, &(int32_t){1}, PMIX_VALUE);
    free(copy);
    return status == PMIX_SUCCESS;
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
            *APPEND(names.items, names.count) =
                (name_t){info[i].key, .value = pack_value(&info[i].value)};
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
        if (!unpack_value(reply->names[i].value, &found[i].value))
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
    const pmix_info_t *wait = info_find(info, count, PMIX_WAIT),
                      *timeout = info_find(info, count, PMIX_TIMEOUT);
    names_request_t names = list_keys(keys);
    names.waits = wait && (wait->value.type != PMIX_BOOL || wait->value.data.flag);
    names.seconds = timeout ? MAX(timeout->value.data.integer, 0) : 0;
    return post_names(
        (call_t){.finish = finish_lookup, .with_names = callback, .callback_data = data},
        MSG_LOOKUP, proc, names);
}

static bool apply_info(segment_t *segment, const pmix_info_t *info, size_t count,
                       problem_t *problem)
{
    static const char *const mpi_keys[][2] = {{PMIX_HOST, "host"},
                                              {PMIX_HOSTFILE, "hostfile"},
                                              {PMIX_ADD_HOST, "add-host"},
                                              {PMIX_ADD_HOSTFILE, "add-hostfile"},
                                              {PMIX_WDIR, "wdir"},
                                              {PMIX_MAPBY, "map_by"},
                                              {PMIX_RANKBY, "rank_by"},
                                              {PMIX_BINDTO, "bind_to"},
                                              {PMIX_PPR, "ppr"}};
    for (size_t i = 0; i < COUNT_OF(mpi_keys); i++) {
        const pmix_info_t *given = info_find(info, count, mpi_keys[i][0]);
        if (given && given->value.type == PMIX_STRING && given->value.data.string &&
            !spawn_info_apply(segment, mpi_keys[i][1], given->value.data.string, problem))
            return false;
    }
    for (size_t i = 0; i < count; i++)
        if (same_text(info[i].key, PMIX_SET_ENVAR) && info[i].value.type == PMIX_ENVAR &&
            info[i].value.data.envar.value)
            env_set(&segment->program.env, info[i].value.data.envar.envar,
                    info[i].value.data.envar.value);
    return true;
}

static void describe_app(segment_t *segment, const pmix_app_t *app)
{
    program_t *program = &segment->program;
    segment->count = (uint32_t) MAX(app->maxprocs, 1);
    strv_add(&program->argv, app->cmd ? app->cmd : app->argv ? app->argv[0] : "");
    strv_extend(&program->argv, app->argv && app->argv[0] ? app->argv + 1 : NULL);
    strv_extend(&program->env, app->env);
    replace_text(&program->wdir, app->cwd);
}

static void finish_spawn(void *context, const reply_t *reply)
{
    call_t *call = context;
    bool has_started = reply->status == REPLY_OK;
    pmix_proc_t job = proc_to_pmix((proc_t){reply->spawned, RANK_ALL});
    registry_add(reply->spawned);
    call->with_job(has_started ? PMIX_SUCCESS : PMIX_ERR_JOB_FAILED_TO_LAUNCH,
                   has_started ? job.nspace : NULL, call->callback_data);
    free(call);
}

static pmix_status_t spawn(const pmix_proc_t *proc, const pmix_info_t info[], size_t info_count,
                           const pmix_app_t apps[], size_t app_count, pmix_spawn_cbfunc_t callback,
                           void *data)
{
    proc_t asker = proc_from_pmix(proc);
    request_t request = {0};
    problem_t problem;
    bool ok = true;
    for (size_t i = 0; ok && i < app_count; i++) {
        segment_t *segment = APPEND(request.segments, request.segment_count);
        describe_app(segment, &apps[i]);
        ok = apply_info(segment, info, info_count, &problem) &&
             apply_info(segment, apps[i].info, apps[i].ninfo, &problem);
    }
    post((call_t){.refusal = ok ? NULL : xstrdup(problem.text),
                  .finish = finish_spawn,
                  .with_job = callback,
                  .callback_data = data},
         &(message_t){MSG_SPAWN, asker.job, .spawn = {asker.rank, request}});
    request_clear(&request);
    return PMIX_SUCCESS;
}

void requests_fill_module(pmix_server_module_t *module)
{
    module->publish = publish;
    module->unpublish = unpublish;
    module->lookup = lookup;
    module->spawn = spawn;
}
