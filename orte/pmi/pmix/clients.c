/* Upcalls about one rank or tool: its coming and going, and what it logs. */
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
        host_notify(site.host, event->proc,
                    (rank_event_t){.kind = EVENT_SAYS, .text = event->text});
    if (event->kind != EVENT_SAYS)
        host_notify(site.host, event->proc,
                    (rank_event_t){.kind = event->kind, .code = event->code});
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
    post((event_t){.kind = EVENT_JOINED_BY_PMIX, .proc = proc_from_pmix(proc), .callback = NULL});
    return PMIX_OPERATION_SUCCEEDED;
}

static pmix_status_t client_finalized(const pmix_proc_t *proc, void *object,
                                      pmix_op_cbfunc_t callback, void *data)
{
    /* The rank waits for the callback, so the host knows of this before the rank can exit. */
    post((event_t){.kind = EVENT_FINALIZED,
                   .proc = proc_from_pmix(proc),
                   .callback = callback,
                   .callback_data = data});
    return PMIX_SUCCESS;
}

static pmix_status_t client_aborted(const pmix_proc_t *proc, void *object, int code,
                                    const char message[], pmix_proc_t procs[], size_t count,
                                    pmix_op_cbfunc_t callback, void *data)
{
    bool has_message = message && *message && !same_text(message, "N/A");
    post((event_t){.kind = EVENT_ABORTED,
                   .proc = proc_from_pmix(proc),
                   .code = code,
                   .text = has_message ? xasprintf("%s\n", message) : NULL,
                   .callback = callback,
                   .callback_data = data});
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
    post((event_t){.kind = EVENT_SAYS,
                   .proc = proc_from_pmix(proc),
                   .code = 0,
                   .text = draft_close(&draft),
                   .callback = callback,
                   .callback_data = data});
}

/* libpmix itself notes which files to remove after a rank, but only if this upcall exists. */
static pmix_status_t job_control(const pmix_proc_t *requestor, const pmix_proc_t targets[],
                                 size_t count, const pmix_info_t directives[],
                                 size_t directive_count, pmix_info_cbfunc_t callback, void *data)
{
    return PMIX_ERR_NOT_SUPPORTED;
}

typedef struct {
    pmix_tool_connection_cbfunc_t callback;
    void *callback_data;
} tool_t;

static void name_tool(void *context)
{
    static unsigned count;
    tool_t *tool = context;
    pmix_proc_t name = {.rank = 0};
    snprintf(name.nspace, sizeof name.nspace, "rollcall-tool-%u-%u", site.host->self, ++count);
    tool->callback(PMIX_SUCCESS, &name, tool->callback_data);
    free(tool);
}

static void tool_connected(pmix_info_t *info, size_t count, pmix_tool_connection_cbfunc_t callback,
                           void *data)
{
    loop_post(site.host->loop, name_tool, xmemdup(&(tool_t){callback, data}, sizeof(tool_t)));
}

void clients_fill_module(pmix_server_module_t *module)
{
    module->client_connected2 = client_connected;
    module->client_finalized = client_finalized;
    module->abort = client_aborted;
    module->log = client_logs;
    module->job_control = job_control;
    module->tool_connected = tool_connected;
}
