/* Upcalls that the head must answer: spawning, and publishing and looking up names. */
#include "opal/util/log.h"
#include "opal/util/text.h"
#include "orte/pmi/pmix/server.h"
#include "orte/pmi/spawn_info.h"

typedef struct {
    message_type_t type;
    proc_t asker;
    packer_t body;
    char *refusal; /* why it is not worth sending */
    reply_fn *finish;
    pmix_op_cbfunc_t with_status;
    pmix_lookup_cbfunc_t with_names;
    pmix_spawn_cbfunc_t with_job;
    void *callback_data;
} errand_t;

static void on_errand(void *context)
{
    errand_t *errand = context;
    if (!errand->refusal) {
        bytes_t *body = packer_finish(&errand->body);
        site.host->ask_head(site.host->context, errand->type, errand->asker, span_of(body),
                            (replier_t){errand->finish, errand});
        bytes_unref(body);
        return;
    }
    log_notice("rank %u cannot spawn: %s", errand->asker.rank, errand->refusal);
    free(errand->refusal);
    errand->finish(errand, REPLY_FAILED, (span_t){0});
}

static pmix_status_t post(const errand_t *errand)
{
    loop_post(on_errand, xmemdup(errand, sizeof *errand));
    return PMIX_SUCCESS;
}

static void finish_with_status(void *context, reply_t status, span_t data)
{
    errand_t *errand = context;
    errand->with_status(status_to_pmix(status), errand->callback_data);
    free(errand);
}

static void pack_value(packer_t *out, const pmix_value_t *value)
{
    pmix_data_buffer_t buffer = {0};
    PMIx_Data_pack(NULL, &buffer, (void *) value, 1, PMIX_VALUE);
    pack_blob(out, buffer.base_ptr, buffer.bytes_used);
    free(buffer.base_ptr);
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
    errand_t errand = {MSG_PUBLISH, proc_from_pmix(proc), .finish = finish_with_status,
                       .with_status = callback, .callback_data = data};
    const pmix_info_t *persistence = info_find(info, count, PMIX_PERSISTENCE);
    uint32_t names = 0;
    for (size_t i = 0; i < count; i++)
        names += !is_directive(&info[i]);
    pack_u8(&errand.body,
            persistence && persistence->value.data.persist == PMIX_PERSIST_FIRST_READ);
    pack_u32(&errand.body, names);
    for (size_t i = 0; i < count; i++) {
        if (!is_directive(&info[i])) {
            pack_text(&errand.body, info[i].key);
            pack_value(&errand.body, &info[i].value);
        }
    }
    return post(&errand);
}

static void pack_keys(packer_t *out, char **keys)
{
    strv_t list = {0};
    strv_extend(&list, keys);
    pack_strv(out, &list);
    strv_clear(&list);
}

static pmix_status_t unpublish(const pmix_proc_t *proc, char **keys, const pmix_info_t info[],
                               size_t count, pmix_op_cbfunc_t callback, void *data)
{
    errand_t errand = {MSG_UNPUBLISH, proc_from_pmix(proc), .finish = finish_with_status,
                       .with_status = callback, .callback_data = data};
    pack_keys(&errand.body, keys);
    return post(&errand);
}

static void finish_lookup(void *context, reply_t status, span_t data)
{
    errand_t *errand = context;
    unpacker_t in = {.rest = data};
    uint32_t count = unpack_count(&in, 16);
    pmix_pdata_t *found = NEW_ARRAY(pmix_pdata_t, count);
    for (uint32_t i = 0; i < count; i++) {
        found[i].proc = proc_to_pmix(proc_unpack(&in));
        snprintf(found[i].key, sizeof found[i].key, "%s", unpack_text(&in));
        if (!unpack_value(unpack_blob(&in), &found[i].value))
            status = REPLY_NOT_FOUND; /* an MPICH program published it */
    }
    errand->with_names(status_to_pmix(status), status == REPLY_OK ? found : NULL,
                       status == REPLY_OK ? count : 0, errand->callback_data);
    for (uint32_t i = 0; i < count; i++)
        PMIX_VALUE_DESTRUCT(&found[i].value);
    free(found);
    free(errand);
}

static pmix_status_t lookup(const pmix_proc_t *proc, char **keys, const pmix_info_t info[],
                            size_t count, pmix_lookup_cbfunc_t callback, void *data)
{
    errand_t errand = {MSG_LOOKUP, proc_from_pmix(proc), .finish = finish_lookup,
                       .with_names = callback, .callback_data = data};
    const pmix_info_t *wait = info_find(info, count, PMIX_WAIT),
                      *timeout = info_find(info, count, PMIX_TIMEOUT);
    pack_u8(&errand.body, wait && (wait->value.type != PMIX_BOOL || wait->value.data.flag));
    pack_seconds(&errand.body, timeout ? timeout->value.data.integer : 0);
    pack_keys(&errand.body, keys);
    return post(&errand);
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

static void finish_spawn(void *context, reply_t status, span_t data)
{
    errand_t *errand = context;
    uint32_t id = unpack_u32(&(unpacker_t){.rest = data});
    pmix_proc_t job = proc_to_pmix((proc_t){id, RANK_ALL});
    registry_add(id);
    errand->with_job(status == REPLY_OK ? PMIX_SUCCESS : PMIX_ERR_JOB_FAILED_TO_LAUNCH,
                     status == REPLY_OK ? job.nspace : NULL, errand->callback_data);
    free(errand);
}

static pmix_status_t spawn(const pmix_proc_t *proc, const pmix_info_t info[], size_t info_count,
                           const pmix_app_t apps[], size_t app_count, pmix_spawn_cbfunc_t callback,
                           void *data)
{
    errand_t errand = {MSG_SPAWN, proc_from_pmix(proc), .finish = finish_spawn,
                       .with_job = callback, .callback_data = data};
    request_t request = {0};
    problem_t problem;
    bool ok = true;
    for (size_t i = 0; ok && i < app_count; i++) {
        segment_t *segment = APPEND(request.segments, request.segment_count);
        describe_app(segment, &apps[i]);
        ok = apply_info(segment, info, info_count, &problem) &&
             apply_info(segment, apps[i].info, apps[i].ninfo, &problem);
    }
    if (ok)
        request_pack(&errand.body, &request);
    else
        errand.refusal = xstrdup(problem.text);
    request_clear(&request);
    return post(&errand);
}

void requests_fill_module(pmix_server_module_t *module)
{
    module->publish = publish;
    module->unpublish = unpublish;
    module->lookup = lookup;
    module->spawn = spawn;
}
