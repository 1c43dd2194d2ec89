/* Upcalls about one rank: its coming and going, what it logs, and what it asks about its job. */
#include "opal/util/text.h"
#include "orte/pmi/pmix/upcalls.h"

typedef struct {
    unsigned kind; /* of a rank_event_t */
    proc_t proc;
    int code;
    char *text;
    pmix_op_cbfunc_t callback;
    void *callback_data;
} event_t;

static void on_event(void *context)
{
    event_t *event = context;
    if (event->text && *event->text)
        host_notify(site.host, event->proc, (rank_event_t){EVENT_SAYS, .text = event->text});
    if (event->kind != EVENT_SAYS)
        host_notify(site.host, event->proc, (rank_event_t){event->kind, .code = event->code});
    if (event->callback)
        event->callback(PMIX_SUCCESS, event->callback_data);
    free(event->text);
    free(event);
}

static void post(event_t event)
{
    loop_post(site.host->loop, on_event, xmemdup(&event, sizeof event));
}

static pmix_status_t client_connected(const pmix_proc_t *proc, void *object, pmix_info_t info[],
                                      size_t count, pmix_op_cbfunc_t callback, void *data)
{
    post((event_t){EVENT_JOINED_BY_PMIX, proc_from_pmix(proc), .callback = NULL});
    return PMIX_OPERATION_SUCCEEDED;
}

static pmix_status_t client_finalized(const pmix_proc_t *proc, void *object,
                                      pmix_op_cbfunc_t callback, void *data)
{
    /* The rank waits for the callback, so the host knows of this before the rank can exit. */
    post((event_t){EVENT_FINALIZED, proc_from_pmix(proc), .callback = callback,
                   .callback_data = data});
    return PMIX_SUCCESS;
}

static pmix_status_t client_aborted(const pmix_proc_t *proc, void *object, int code,
                                    const char message[], pmix_proc_t procs[], size_t count,
                                    pmix_op_cbfunc_t callback, void *data)
{
    bool has_message = message && *message && !same_text(message, "N/A");
    post((event_t){EVENT_ABORTED, proc_from_pmix(proc), code,
                   has_message ? xasprintf("%s\n", message) : NULL, callback, data});
    return PMIX_SUCCESS;
}

/* Open MPI 5 sends its error texts this way. */
static void client_logs(const pmix_proc_t *proc, const pmix_info_t entries[], size_t count,
                        const pmix_info_t directives[], size_t directive_count,
                        pmix_op_cbfunc_t callback, void *data)
{
    draft_t draft;
    FILE *out = draft_open(&draft);
    for (size_t i = 0; i < count; i++)
        if (entries[i].value.type == PMIX_STRING && entries[i].value.data.string)
            fputs(entries[i].value.data.string, out);
    post((event_t){EVENT_SAYS, proc_from_pmix(proc), 0, draft_close(&draft), callback, data});
}

/* libpmix itself notes which files to remove after a rank, but only if this upcall exists. */
static pmix_status_t job_control(const pmix_proc_t *requestor, const pmix_proc_t targets[],
                                 size_t count, const pmix_info_t directives[],
                                 size_t directive_count, pmix_info_cbfunc_t callback, void *data)
{
    return PMIX_ERR_NOT_SUPPORTED;
}

typedef struct {
    uint32_t job;
    strv_t keys;
    infos_t answers;
    pmix_info_cbfunc_t callback;
    void *callback_data;
} query_t;

static void query_destroy(void *context)
{
    query_t *query = context;
    strv_clear(&query->keys);
    infos_clear(&query->answers);
    free(query);
}

static void on_query(void *context)
{
    query_t *query = context;
    strv_t psets = registry_list_psets(query->job);
    bool wants_count = strv_contains(&query->keys, PMIX_QUERY_NUM_PSETS);
    /* Open MPI 5.0 fails to read the count, but counts the names if they come first. */
    if ((wants_count || strv_contains(&query->keys, PMIX_QUERY_PSET_NAMES)) && psets.count > 0)
        infos_take_text(&query->answers, PMIX_QUERY_PSET_NAMES, strv_join(&psets, ","));
    if (wants_count)
        infos_add(&query->answers, PMIX_QUERY_NUM_PSETS, &psets.count, PMIX_SIZE);
    strv_clear(&psets);
    query->callback(query->answers.count ? PMIX_SUCCESS : PMIX_ERR_NOT_FOUND, query->answers.items,
                    query->answers.count, query->callback_data, query_destroy, query);
}

static pmix_status_t client_queries(pmix_proc_t *proc, pmix_query_t *queries, size_t count,
                                    pmix_info_cbfunc_t callback, void *data)
{
    query_t *query = NEW(query_t);
    *query =
        (query_t){.job = proc_from_pmix(proc).job, .callback = callback, .callback_data = data};
    for (size_t i = 0; i < count; i++)
        strv_extend(&query->keys, queries[i].keys);
    loop_post(site.host->loop, on_query, query);
    return PMIX_SUCCESS;
}

void clients_fill_module(pmix_server_module_t *module)
{
    module->client_connected2 = client_connected;
    module->client_finalized = client_finalized;
    module->abort = client_aborted;
    module->log = client_logs;
    module->job_control = job_control;
    module->query = client_queries;
}
