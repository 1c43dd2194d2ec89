#include "orte/mca/dataplane/ucx/worker.h"

#include <pthread.h>
#include <time.h>
#include <ucs/debug/log_def.h>
#include <unistd.h>

#include "opal/sys/library.h"
#include "opal/util/log.h"
#include "opal/util/text.h"
#include "orte/mca/dataplane/base/ucx_switches.h"
#include "orte/mca/dataplane/ucx/devices.h"
#include "orte/mca/dataplane/ucx/listener.h"

enum { MOST_ERRORS = 200, EXIT_PATIENCE_SECONDS = 5 };
#define NO_THREAD "the limit on processes (ulimit -u) leaves no thread for UCX"

static struct {
    loop_t *loop;
    bool guards_listener;
    pthread_t threads[ROUTE_RELAY];
    size_t thread_count;
} process;

/* Of an opening thread. */
static _Thread_local struct {
    worker_t *worker;
    unsigned error_count;
    char *first_error;
} this_thread;

static void fail(worker_t *worker, const char *status)
{
    opening_t *opening = &worker->opening;
    const char *why = this_thread.first_error ? this_thread.first_error : status;
    char *detail = xasprintf("UCX cannot open %s: %s", opening->detail, why);
    if (worker->route == ROUTE_RDMA) {
        /* Hosts share a line only if they use the same words, and UCX's own have addresses. */
        opening->warning = xasprintf("RDMA is not used, as UCX cannot open %s", opening->detail);
        opening->cure = "-v shows why; check ibv_devinfo, /dev/infiniband and ulimit -l, or set "
                        "dataplane_ucx_tcp to keep off it";
    }
    free((char *) opening->detail);
    opening->detail = detail;
}

static void show_log_line(void *line)
{
    log_verbose("UCX: %s", (char *) line);
    free(line);
}

static _Noreturn void fail_and_sleep(void)
{
    fail(this_thread.worker, NULL);
    loop_post(process.loop, this_thread.worker->on_opened, this_thread.worker);
    for (;;)
        pause();
}

/* UCX 1.13 aborts the process when it cannot make its own thread, so it never hears of that. */
static int create_ucx_thread(pthread_t *thread, const pthread_attr_t *attributes,
                             void *(*run)(void *), void *argument)
{
    int error = pthread_create(thread, attributes, run, argument);
    if (!error || !this_thread.worker)
        return error;
    replace_text(&this_thread.first_error, NO_THREAD);
    fail_and_sleep();
}

/* UCX tries some steps of its start-up again for ever, such as pinning memory, with an error each
 * time. It holds no lock here that another worker needs, so the thread is left asleep. */
static void note_error(const char *line)
{
    default_text(&this_thread.first_error, line);
    if (++this_thread.error_count >= MOST_ERRORS)
        fail_and_sleep();
}

/* UCX would print on stdout, from any of its threads. */
static ucs_log_func_rc_t on_log(const char *file, unsigned line, const char *function,
                                ucs_log_level_t level, const ucs_log_component_config_t *component,
                                const char *format, va_list arguments)
{
    char *text = xvasprintf(format, arguments);
    if (this_thread.worker && level <= UCS_LOG_LEVEL_ERROR)
        note_error(text);
    loop_post(process.loop, show_log_line, text);
    return UCS_LOG_FUNC_RC_STOP;
}

/* As UCX has it from the environment and from its own files. Caller frees. */
static char *configured(const ucp_config_t *config, const char *variable)
{
    draft_t draft;
    ucp_config_print(config, draft_open(&draft), NULL, UCS_CONFIG_PRINT_CONFIG);
    char *text = draft_close(&draft);
    strv_t settings = strv_split(text, "\n");
    const char *found = env_get(&settings, variable);
    char *value = xstrdup(found ? found : "all");
    strv_clear(&settings);
    free(text);
    return value;
}

/* The route is chosen by its devices, so that the list of transports can stay as the site wrote it.
 * Over RDMA every message is copied through buffers that are pinned once: to send one from where it
 * lies, both ends would have to pin it, which either's limit may forbid. */
static ucs_status_t start_context(worker_t *worker, ucp_config_t *config, const char *transports)
{
    bool is_rdma = worker->route == ROUTE_RDMA;
    const char *const settings[][2] = {{"TLS", transports},
                                       {"NET_DEVICES", worker->opening.detail},
                                       {"SHM_DEVICES", "none"},
                                       {"SELF_DEVICES", "none"},
                                       {"WARN_INVALID_CONFIG", "n"},
                                       {"ZCOPY_THRESH", is_rdma ? "inf" : "auto"},
                                       {"RNDV_THRESH", is_rdma ? "inf" : "256k"}};
    ucs_status_t status = UCS_OK;
    for (size_t i = 0; i < COUNT_OF(settings) && status == UCS_OK; i++)
        status = ucp_config_modify(config, settings[i][0], settings[i][1]);
    ucp_params_t params = {.field_mask = UCP_PARAM_FIELD_FEATURES,
                           .features = UCP_FEATURE_AM | UCP_FEATURE_WAKEUP};
    return status == UCS_OK ? ucp_init(&params, config, &worker->context) : status;
}

static ucs_status_t publish_address(worker_t *worker)
{
    ucp_address_t *address;
    size_t size;
    ucs_status_t status = ucp_worker_get_address(worker->handle, &address, &size);
    if (status != UCS_OK)
        return status;
    packer_t out = {0};
    pack_blob(&out, address, size);
    if (worker->route == ROUTE_TCP)
        listener_pack_own_addresses(&out, same_text(worker->opening.detail, LOOPBACK_DEVICE));
    worker->opening.address = span_of(packer_finish(&out));
    ucp_worker_release_address(worker->handle, address);
    return UCS_OK;
}

static ucs_status_t start_worker(worker_t *worker)
{
    ucp_worker_params_t params = {.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE,
                                  .thread_mode = UCS_THREAD_MODE_SERIALIZED};
    ucp_worker_attr_t limits = {.field_mask = UCP_WORKER_ATTR_FIELD_MAX_AM_HEADER};
    ucp_am_handler_param_t handler = {
        .field_mask = UCP_AM_HANDLER_PARAM_FIELD_ID | UCP_AM_HANDLER_PARAM_FIELD_FLAGS |
                      UCP_AM_HANDLER_PARAM_FIELD_CB | UCP_AM_HANDLER_PARAM_FIELD_ARG,
        .id = ACTIVE_MESSAGE_ID,
        .flags = UCP_AM_FLAG_WHOLE_MSG,
        .cb = worker->on_message,
        .arg = worker};
    ucs_status_t status = ucp_worker_create(worker->context, &params, &worker->handle);
    if (status == UCS_OK)
        status = ucp_worker_query(worker->handle, &limits);
    if (status == UCS_OK && limits.max_am_header < TRANSPORT_LONGEST_HEAD) {
        replace_text(&this_thread.first_error, "its MTU leaves no room for our headers");
        status = UCS_ERR_EXCEEDS_LIMIT;
    }
    if (status == UCS_OK)
        status = ucp_worker_set_am_recv_handler(worker->handle, &handler);
    if (status == UCS_OK)
        status = ucp_worker_get_efd(worker->handle, &worker->fd);
    return status == UCS_OK ? publish_address(worker) : status;
}

/* A list of transports without TCP makes UCX find no device. But TCP is asked for only where RDMA
 * is no way, so it is used all the same. */
static void start(worker_t *worker, ucp_config_t *config, const char *transports)
{
    ucs_status_t status = start_context(worker, config, transports);
    if (status == UCS_ERR_NO_DEVICE && !same_text(transports, "all") &&
        worker->route == ROUTE_TCP) {
        replace_text(&this_thread.first_error, NULL);
        status = start_context(worker, config, "tcp");
        if (status == UCS_OK)
            devices_note_ignored(&worker->opening, "UCX_TLS", transports);
    }
    if (status == UCS_OK)
        status = start_worker(worker);
    if (status != UCS_OK)
        fail(worker, ucs_status_string(status));
}

static void open_route(worker_t *worker)
{
    opening_t *opening = &worker->opening;
    ucp_config_t *config;
    ucs_status_t status = ucp_config_read(NULL, NULL, &config);
    if (status != UCS_OK) {
        opening->detail = xstrdup("its settings");
        fail(worker, ucs_status_string(status));
        return;
    }
    char *devices = configured(config, "UCX_NET_DEVICES"), *given = configured(config, "UCX_TLS"),
         *transports = ucx_apply_switches(ucx_read_switches(), given);
    bool is_rdma = worker->route == ROUTE_RDMA;
    if (is_rdma && !ucx_list_has_verbs(transports))
        opening->detail = "UCX_TLS leaves it out";
    else if (is_rdma ? devices_choose_rdma(devices, opening)
                     : devices_choose_tcp(devices, worker->host->interface, opening))
        start(worker, config, transports);
    free(transports);
    free(given);
    free(devices);
    ucp_config_release(config);
}

static void *run_thread(void *context)
{
    worker_t *worker = this_thread.worker = context;
    open_route(worker);
    free(this_thread.first_error);
    loop_post(process.loop, worker->on_opened, worker);
    return NULL;
}

/* False, with the reason, if it takes no thread to tell that the route cannot open. */
static bool may_open(worker_t *worker)
{
    if (worker->route == ROUTE_RDMA)
        return devices_may_have_rdma(&worker->opening);
    if (!process.guards_listener)
        worker->opening.detail = "this UCX's TCP port cannot be closed to strangers";
    return process.guards_listener;
}

void worker_open(worker_t *worker)
{
    if (!process.loop) {
        process.loop = worker->host->loop;
        process.guards_listener = listener_guard();
        library_redirect((const void *) (uintptr_t) ucs_status_string, "pthread_create",
                         (import_t *) create_ucx_thread);
        ucs_log_push_handler(on_log);
    }
    if (may_open(worker)) {
        if (pthread_create(&process.threads[process.thread_count], NULL, run_thread, worker) == 0) {
            process.thread_count++;
            return;
        }
        worker->opening.detail = NO_THREAD;
    }
    loop_post(process.loop, worker->on_opened, worker);
}

/* A process that ends by exit runs UCX's destructors next, which must not meet a start-up. */
__attribute__((destructor)) static void await_threads(void)
{
    struct timespec deadline = {.tv_sec = time(NULL) + EXIT_PATIENCE_SECONDS};
    for (size_t i = 0; i < process.thread_count; i++)
        pthread_timedjoin_np(process.threads[i], NULL, &deadline);
}

void worker_allow(span_t address)
{
    unpacker_t in = {.rest = address};
    unpack_blob(&in);
    listener_allow(in.rest);
}

const ucp_address_t *worker_ucx_address(span_t address)
{
    span_t own = unpack_blob(&(unpacker_t){.rest = address});
    return own.size > 0 ? (const ucp_address_t *) own.data : NULL;
}
