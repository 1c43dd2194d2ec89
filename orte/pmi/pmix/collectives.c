/* Upcalls for fences, connects and groups, which are all allgathers. */
#include <sodium.h>

#include "opal/util/text.h"
#include "orte/pmi/pmix/upcalls.h"

typedef struct {
    char *purpose;
    proc_t *procs;
    size_t proc_count;
    bytes_t *contribution;
    reply_fn *finish;
    pmix_modex_cbfunc_t with_data;
    pmix_op_cbfunc_t with_status;
    pmix_info_cbfunc_t with_info;
    void *callback_data;
    infos_t results;
} call_t;

static void call_destroy(void *context)
{
    call_t *call = context;
    free(call->purpose);
    free(call->procs);
    bytes_unref(call->contribution);
    infos_clear(&call->results);
    free(call);
}

/* The ranks will go on to ask about the other jobs. */
static void on_collective(void *context)
{
    call_t *call = context;
    for (size_t i = 0; i < call->proc_count; i++)
        if (i == 0 || call->procs[i].job != call->procs[i - 1].job)
            registry_add(call->procs[i].job);
    fence_request_t request = {call->purpose, call->procs, call->proc_count,
                               .contribution = span_of(call->contribution)};
    site.host->request(site.host->context, &(message_t){MSG_FENCE, .fence = request},
                       (replier_t){call->finish, call});
}

static pmix_status_t post(callback_fn *action, call_t prototype, const pmix_proc_t procs[],
                          size_t count)
{
    call_t *call = xmemdup(&prototype, sizeof prototype);
    call->procs = NEW_ARRAY(proc_t, count);
    call->proc_count = count;
    for (size_t i = 0; i < count; i++)
        call->procs[i] = proc_from_pmix(&procs[i]);
    loop_post(site.host->loop, action, call);
    return PMIX_SUCCESS;
}

static void release_bytes(void *bytes)
{
    bytes_unref(bytes);
}

static void finish_with_data(void *context, const reply_t *reply)
{
    call_t *call = context;
    span_t data = reply->data;
    call->with_data(status_to_pmix(reply->status), data.size ? (const char *) data.data : NULL,
                    data.size, call->callback_data, release_bytes, bytes_ref(data.owner));
    call_destroy(call);
}

static pmix_status_t fence(const pmix_proc_t procs[], size_t count, const pmix_info_t info[],
                           size_t info_count, char *data, size_t size, pmix_modex_cbfunc_t callback,
                           void *callback_data)
{
    bytes_t *contribution = bytes_copy(data, size);
    free(data);
    return post(on_collective,
                (call_t){.purpose = xstrdup("fence"),
                         .contribution = contribution,
                         .finish = finish_with_data,
                         .with_data = callback,
                         .callback_data = callback_data},
                procs, count);
}

static void finish_with_status(void *context, const reply_t *reply)
{
    call_t *call = context;
    call->with_status(status_to_pmix(reply->status), call->callback_data);
    call_destroy(call);
}

static pmix_status_t meet(const char *purpose, const pmix_proc_t procs[], size_t count,
                          pmix_op_cbfunc_t callback, void *data)
{
    return post(on_collective,
                (call_t){.purpose = xstrdup(purpose),
                         .finish = finish_with_status,
                         .with_status = callback,
                         .callback_data = data},
                procs, count);
}

static pmix_status_t connect_jobs(const pmix_proc_t procs[], size_t count, const pmix_info_t info[],
                                  size_t info_count, pmix_op_cbfunc_t callback, void *data)
{
    return meet("connect", procs, count, callback, data);
}

static pmix_status_t disconnect_jobs(const pmix_proc_t procs[], size_t count,
                                     const pmix_info_t info[], size_t info_count,
                                     pmix_op_cbfunc_t callback, void *data)
{
    return meet("disconnect", procs, count, callback, data);
}

static void add_membership(call_t *call)
{
    pmix_proc_t *members = NEW_ARRAY(pmix_proc_t, call->proc_count);
    for (size_t i = 0; i < call->proc_count; i++)
        members[i] = proc_to_pmix(call->procs[i]);
    infos_add(&call->results, PMIX_GROUP_MEMBERSHIP,
              &(pmix_data_array_t){PMIX_PROC, call->proc_count, members}, PMIX_DATA_ARRAY);
    free(members);
}

/* Each host has proposed a context id, and the first wins. Ranks fetch each other's addresses on
 * demand, so no endpoint data travels, whose format differs between versions of libpmix. */
static void finish_group(void *context, const reply_t *reply)
{
    call_t *call = context;
    if (reply->status == REPLY_OK && reply->data.size > 0) {
        infos_add(&call->results, PMIX_GROUP_CONTEXT_ID,
                  &(size_t){unpack_u64(&(unpacker_t){.rest = reply->data})}, PMIX_SIZE);
        add_membership(call);
    }
    call->with_info(status_to_pmix(reply->status), call->results.items, call->results.count,
                    call->callback_data, call_destroy, call);
}

static bool library_has_groups(void)
{
    const char *version = PMIx_Get_version();
    return strverscmp(version + strcspn(version, "0123456789"), "4.2.4") >= 0;
}

static void on_group_refused(void *context)
{
    call_t *call = context;
    problem_t problem;
    problem_set(&problem, STATUS_RUNTIME,
                "a rank builds a PMIx group, as MPI_Comm_create_from_group does; that needs "
                "Rollcall built with libpmix 4.2.4 or newer "
                "(configure --with-pmix), and this is %s",
                ROLLCALL_PMIX_VERSION);
    host_fail_job(site.host, call->procs[0].job, &problem);
    finish_group(call, &(reply_t){.status = REPLY_FAILED});
}

static pmix_status_t group(pmix_group_operation_t operation, char name[], const pmix_proc_t procs[],
                           size_t count, const pmix_info_t directives[], size_t directive_count,
                           pmix_info_cbfunc_t callback, void *data)
{
    if (operation != PMIX_GROUP_CONSTRUCT)
        return PMIX_OPERATION_SUCCEEDED; /* we keep nothing for a group */
    if (count == 0)
        return PMIX_ERR_NOT_SUPPORTED;
    packer_t proposal = {0};
    uint64_t random; /* a count would repeat itself, since a host's server may be replaced */
    randombytes_buf(&random, sizeof random);
    pack_u64(&proposal, random >> 1);
    call_t call = {.purpose = xasprintf("group %s", name),
                   .contribution = packer_finish(&proposal),
                   .finish = finish_group,
                   .with_info = callback,
                   .callback_data = data};
    return post(library_has_groups() ? on_collective : on_group_refused, call, procs, count);
}

void collectives_fill_module(pmix_server_module_t *module)
{
    module->fence_nb = fence;
    module->connect = connect_jobs;
    module->disconnect = disconnect_jobs;
    module->group = group;
}
