#include "orte/pmi/embedded.h"

#include <fcntl.h>
#include <unistd.h>

#include "opal/mca/components.h"
#include "orte/pmi/compat/connections.h"
#include "orte/pmi/compat/descriptors.h"
#include "orte/pmi/compat/handshake.h"
#include "orte/pmi/folder.h"
#include "orte/pmi/pmix/module.h"

/* In a server process, a rank can be here before the news of its job. */
typedef struct {
    int fd;
    pmix_client_t client;
} early_client_t;

typedef struct {
    backend_t backend;
    const pmi_host_t *host;
    const char *tmpdir;
    port_socket_t socket;
    bool has_listened;
    port_t *port;
    uint32_t last_job;
    early_client_t *early;
    size_t early_count;
    const pmix_module_t *pmix; /* once started */
    problem_t problem;         /* why it did not start */
    low_descriptors_t reserved;
    connections_t connections;
} embedded_t;

static void start_library(embedded_t *self, const job_t *first)
{
    if (self->host->starting_threads)
        self->host->starting_threads(self->host->context);
    const pmix_module_t *module =
        plugin_load_installed("rollcall_pmix.so", "rollcall_pmix_module", &self->problem);
    const char *folder = module ? folder_get(self->tmpdir, &self->problem) : NULL;
    low_descriptors_release(&self->reserved);
    if (folder && module->start(self->host, folder, job_pmix_stores(first), &self->problem))
        self->pmix = module;
}

static bool open_job(embedded_t *self, uint32_t job)
{
    const job_t *description = host_find_job(self->host, job);
    if (!description)
        return false;
    if (!self->pmix && !self->problem.status)
        start_library(self, description);
    if (self->pmix)
        self->pmix->add_job(job);
    else
        host_fail_job(self->host, job, &self->problem);
    return self->pmix != NULL;
}

/* A tool may ask about any job. */
static bool open_all_jobs(embedded_t *self)
{
    FOR_EACH_HOSTED (job, self->host)
        open_job(self, job);
    return self->pmix != NULL;
}

static void take_client(embedded_t *self, int fd, pmix_client_t client)
{
    if (MAX(client.job, 1) > self->last_job) {
        *APPEND(self->early, self->early_count) = (early_client_t){fd, client};
    } else if (client.job ? open_job(self, client.job) : open_all_jobs(self)) {
        if (client.job)
            connections_add(&self->connections, (proc_t){client.job, client.rank}, fd);
        self->pmix->take_client(fd, &client);
        host_notify(self->host, (proc_t){client.job, RANK_ALL},
                    (rank_event_t){.kind = EVENT_APPROACHING});
    } else {
        close(fd);
    }
}

static handshake_state_t inspect(void *context, span_t start, size_t *needed)
{
    return handshake_read(&((embedded_t *) context)->host->fleet->id, start, needed,
                          &(pmix_client_t){0});
}

static void on_admitted(void *context, int fd, span_t start)
{
    embedded_t *self = context;
    pmix_client_t client;
    handshake_read(&self->host->fleet->id, start, &(size_t){0}, &client);
    take_client(self, fd, client);
}

static void learn_job(backend_t *backend, const job_t *job)
{
    embedded_t *self = (embedded_t *) backend;
    early_client_t *early = self->early;
    size_t count = self->early_count;
    self->last_job = job->id;
    self->early = NULL;
    self->early_count = 0;
    for (size_t i = 0; i < count; i++)
        take_client(self, early[i].fd, early[i].client);
    free(early);
}

static void open_port(embedded_t *self, port_socket_t socket)
{
    static const port_handlers_t handlers = {inspect, on_admitted};
    self->socket = socket;
    self->has_listened = true;
    if (socket.fd >= 0)
        self->port = port_open(self->host->loop, socket.fd, &handlers, self);
}

static unsigned port(backend_t *backend, uint32_t job)
{
    embedded_t *self = (embedded_t *) backend;
    if (!self->has_listened)
        open_port(self, port_listen());
    return self->socket.port;
}

static void expect_clients(backend_t *backend, uint32_t job)
{
    open_job((embedded_t *) backend, job);
}

static void open_store(backend_t *backend, uint32_t job, replier_t replier)
{
    embedded_t *self = (embedded_t *) backend;
    if (open_job(self, job))
        self->pmix->describe_store(job, replier);
    else
        reply_with_status(replier, REPLY_FAILED);
}

/* libpmix keeps an event for ranks that have not connected yet. */
static void deliver(backend_t *backend, const notification_t *event)
{
    embedded_t *self = (embedded_t *) backend;
    bool is_wanted = false;
    for (size_t i = 0; i < event->target_count; i++)
        is_wanted |=
            host_serves(self->host, event->targets[i].job) && open_job(self, event->targets[i].job);
    if (is_wanted)
        self->pmix->deliver(event);
}

static bool is_reading(const backend_t *backend, proc_t proc)
{
    return connections_are_unread(&((const embedded_t *) backend)->connections, proc);
}

static void serve(backend_t *backend, proc_t owner, replier_t replier)
{
    embedded_t *self = (embedded_t *) backend;
    if (open_job(self, owner.job))
        self->pmix->serve(owner, replier);
    else
        reply_with_status(replier, REPLY_NOT_FOUND);
}

static void forget_job(backend_t *backend, uint32_t job)
{
    embedded_t *self = (embedded_t *) backend;
    connections_forget_job(&self->connections, job);
    if (self->pmix)
        self->pmix->remove_job(job);
}

static bool wind_up(backend_t *backend, bool at_once)
{
    const embedded_t *self = (embedded_t *) backend;
    return at_once || !self->pmix || !self->pmix->is_removing();
}

backend_t *embedded_create(const pmi_host_t *host, const char *tmpdir, int listener)
{
    embedded_t *self = NEW(embedded_t);
    *self = (embedded_t){.backend = {.learn_job = learn_job,
                                     .port = port,
                                     .expect_clients = expect_clients,
                                     .open_store = open_store,
                                     .deliver = deliver,
                                     .catch_up = NULL,
                                     .is_reading = is_reading,
                                     .serve = serve,
                                     .forget_job = forget_job,
                                     .wind_up = wind_up},
                         .host = host,
                         .tmpdir = tmpdir};
    low_descriptors_reserve(&self->reserved);
    if (listener >= 0)
        open_port(self, (port_socket_t){.fd = listener});
    return &self->backend;
}
