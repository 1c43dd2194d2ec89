/* Upcalls for fences, connects and groups, which are all allgathers. */
#include <sodium.h>

#include "opal/util/text.h"
#include "orte/pmi/pmix/commits.h"
#include "orte/pmi/pmix/exchange.h"
#include "orte/pmi/pmix/upcalls.h"

typedef struct {
    char *purpose;
    proc_t *procs;
    size_t proc_count;
    bytes_t *contribution;
    bool has_ranks_data;
    double seconds;
    fence_request_t request; /* borrows the above */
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
    for (size_t i = 0; i < call->proc_count; i++) {
        if (i > 0 && call->procs[i].job == call->procs[i - 1].job)
            continue;
        registry_add(call->procs[i].job);
        if (call->has_ranks_data)
            commits_assume_outdated(call->procs[i].job);
    }
    site.host->request(site.host->context, &(message_t){.type = MSG_FENCE, .fence = call->request},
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
    call->request = (fence_request_t){.purpose = call->purpose,
                                      .procs = call->procs,
                                      .proc_count = count,
                                      .contribution = span_of(call->contribution),
                                      .seconds = call->seconds};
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
    fetches_note_fence(call->procs, call->proc_count);
    call->with_data(status_to_pmix(reply->status), data.size ? (const char *) data.data : NULL,
                    data.size, call->callback_data, release_bytes, bytes_ref(data.owner));
    call_destroy(call);
}

static void on_fence(void *context)
{
    call_t *call = context;
    if (exchange_is_lazy(call->procs, call->proc_count))
        exchange_fence(&call->request, call->has_ranks_data, (replier_t){call->finish, call});
    else
        on_collective(call);
}

static pmix_status_t fence(const pmix_proc_t procs[], size_t count, const pmix_info_t info[],
                           size_t info_count, char *data, size_t size, pmix_modex_cbfunc_t callback,
                           void *callback_data)
{
    bytes_t *contribution = bytes_copy(data, size);
    free(data);
    bool collects = info_is_true(info_find(info, info_count, PMIX_COLLECT_DATA));
    return post(on_fence,
                (call_t){.purpose = xstrdup("fence"),
                         .contribution = contribution,
                         .has_ranks_data = collects,
                         .seconds = info_timeout(info, info_count),
                         .finish = finish_with_data,
                         .with_data = callback,
                         .callback_data = callback_data},
                procs, count);
}

/* Before version 5, libpmix has a timer of its own for all but fences, and frees a call that we are
 * still to answer. */
static double early_timeout(const pmix_info_t *info, size_t count)
{
    double seconds = info_timeout(info, count);
    return version_is_at_least(PMIx_Get_version(), "5") ? seconds
                                                        : seconds - MIN(seconds / 2, 0.05);
}

static void finish_with_status(void *context, const reply_t *reply)
{
    call_t *call = context;
    call->with_status(status_to_pmix(reply->status), call->callback_data);
    call_destroy(call);
}

static pmix_status_t meet(const char *purpose, double seconds, const pmix_proc_t procs[],
                          size_t count, pmix_op_cbfunc_t callback, void *data)
{
    return post(on_collective,
                (call_t){.purpose = xstrdup(purpose),
                         .seconds = seconds,
                         .finish = finish_with_status,
                         .with_status = callback,
                         .callback_data = data},
                procs, count);
}

static pmix_status_t connect_jobs(const pmix_proc_t procs[], size_t count, const pmix_info_t info[],
                                  size_t info_count, pmix_op_cbfunc_t callback, void *data)
{
    return meet("connect", early_timeout(info, info_count), procs, count, callback, data);
}

static pmix_status_t disconnect_jobs(const pmix_proc_t procs[], size_t count,
                                     const pmix_info_t info[], size_t info_count,
                                     pmix_op_cbfunc_t callback, void *data)
{
    return meet("disconnect", early_timeout(info, info_count), procs, count, callback, data);
}

static void add_membership(call_t *call)
{
    pmix_proc_t *members = NEW_ARRAY(pmix_proc_t, call->proc_count);
    for (size_t i = 0; i < call->proc_count; i++)
        members[i] = proc_to_pmix(call->procs[i]);
    infos_take_procs(&call->results, PMIX_GROUP_MEMBERSHIP, members, call->proc_count);
}

/* Each host brings a proposal for the context id, of which the first wins, and what libpmix has
 * gathered from its ranks. */
static bytes_t *group_contribution(const pmix_info_t *directives, size_t count)
{
    const pmix_info_t *given = info_find(directives, count, PMIX_GROUP_ENDPT_DATA);
    pmix_byte_object_t data = given && given->value.type == PMIX_BYTE_OBJECT
                                  ? given->value.data.bo
                                  : (pmix_byte_object_t){0};
    uint64_t random; /* a count would repeat itself, since a host's server may be replaced */
    randombytes_buf(&random, sizeof random);
    packer_t packer = {0};
    pack_u64(&packer, random >> 1);
    pack_blob(&packer, data.bytes, data.size);
    return packer_finish(&packer);
}

static void add_contributions(call_t *call, span_t all)
{
    packer_t gathered = {0};
    infos_add(&call->results, PMIX_GROUP_CONTEXT_ID,
              &(size_t){unpack_u64(&(unpacker_t){.rest = all})}, PMIX_SIZE);
    for (unpacker_t in = {.rest = all}; in.rest.size > 0 && !in.failed;) {
        unpack_u64(&in);
        span_t part = unpack_blob(&in);
        pack_raw(&gathered, part.data, part.size);
    }
    bytes_t *data = packer_finish(&gathered);
    if (data->size > 0)
        infos_add(&call->results, PMIX_GROUP_ENDPT_DATA,
                  &(pmix_byte_object_t){(char *) data->data, data->size}, PMIX_BYTE_OBJECT);
    bytes_unref(data);
}

static void finish_group(void *context, const reply_t *reply)
{
    call_t *call = context;
    if (reply->status == REPLY_OK) {
        add_contributions(call, reply->data);
        add_membership(call);
    }
    call->with_info(status_to_pmix(reply->status), call->results.items, call->results.count,
                    call->callback_data, call_destroy, call);
}

/* The reply to a client changed its form in libpmix 4.2.4, and neither side checks. */
static void on_group(void *context)
{
    call_t *call = context;
    const char *theirs = registry_client_version(call->procs[0].job);
    bool is_new = version_is_at_least(theirs, "4.2.4");
    if (!*theirs || is_new == version_is_at_least(PMIx_Get_version(), "4.2.4")) {
        on_collective(call);
        return;
    }
    problem_t problem;
    problem_set(&problem, STATUS_RUNTIME,
                "a rank builds a PMIx group, as MPI_Comm_create_from_group does; that needs "
                "Rollcall built with libpmix %s (configure --with-pmix), and this is %s",
                is_new ? "4.2.4 or newer" : "4.2.3 or older, like the rank's",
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
    if (count == 0 || info_find(directives, directive_count, "pmix.grp.add") ||
        info_find(directives, directive_count, "pmix.grp.btstrp"))
        return PMIX_ERR_NOT_SUPPORTED; /* not every member is named by every other */
    return post(on_group,
                (call_t){.purpose = xasprintf("group %s", name),
                         .contribution = group_contribution(directives, directive_count),
                         .has_ranks_data = true,
                         .seconds = early_timeout(directives, directive_count),
                         .finish = finish_group,
                         .with_info = callback,
                         .callback_data = data},
                procs, count);
}

void collectives_fill_module(pmix_server_module_t *module)
{
    module->fence_nb = fence;
    module->connect = connect_jobs;
    module->disconnect = disconnect_jobs;
    module->group = group;
}
