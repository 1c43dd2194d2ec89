#include "orte/pmi/embedded.h"

#include <fcntl.h>
#include <unistd.h>

#include "opal/mca/components.h"
#include "orte/pmi/compat/descriptors.h"
#include "orte/pmi/compat/port.h"
#include "orte/pmi/folder.h"
#include "orte/pmi/pmix/module.h"

/* In a server process, a rank can be here before the news of its job. */
typedef struct {
    int fd;
    uint32_t job;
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
} embedded_t;

static void start_library(embedded_t *self)
{
    if (self->host->starting_threads)
        self->host->starting_threads(self->host->context);
    const pmix_module_t *module =
        plugin_load_installed("rollcall_pmix.so", "rollcall_pmix_module", &self->problem);
    const char *folder = module ? folder_get(self->tmpdir, &self->problem) : NULL;
    low_descriptors_release(&self->reserved);
    if (folder && module->start(self->host, folder, &self->problem))
        self->pmix = module;
}

static bool open_job(embedded_t *self, uint32_t job)
{
    if (!host_find_job(self->host, job))
        return false;
    if (!self->pmix && !self->problem.status)
        start_library(self);
    if (self->pmix)
        self->pmix->add_job(job);
    else
        host_fail_job(self->host, job, &self->problem);
    return self->pmix != NULL;
}

static void on_client(void *context, int fd, uint32_t job)
{
    embedded_t *self = context;
    if (job > self->last_job) {
        *APPEND(self->early, self->early_count) = (early_client_t){fd, job};
        return;
    }
    if (!open_job(self, job)) {
        close(fd);
        return;
    }
    self->pmix->take_client(fd);
    host_notify(self->host, (proc_t){job, RANK_ALL}, (rank_event_t){.kind = EVENT_APPROACHING});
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
        on_client(self, early[i].fd, early[i].job);
    free(early);
}

static void open_port(embedded_t *self, port_socket_t socket)
{
    self->socket = socket;
    self->has_listened = true;
    if (socket.fd >= 0)
        self->port =
            port_open(self->host->loop, socket.fd, &self->host->fleet->id, on_client, self);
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
    const embedded_t *self = (embedded_t *) backend;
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
    *self =
        (embedded_t){.backend = {learn_job, port, expect_clients, NULL, serve, forget_job, wind_up},
                     .host = host,
                     .tmpdir = tmpdir};
    low_descriptors_reserve(&self->reserved);
    if (listener >= 0)
        open_port(self, (port_socket_t){.fd = listener});
    return &self->backend;
}
