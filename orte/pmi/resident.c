/* libpmix in this process: loaded when the first rank needs it, and given its clients by our gate.
 */
#include <fcntl.h>
#include <unistd.h>

#include "opal/mca/components.h"
#include "opal/mca/params.h"
#include "opal/util/loop.h"
#include "orte/pmi/backend.h"
#include "orte/pmi/folder.h"
#include "orte/pmi/gate.h"
#include "orte/pmi/handover.h"
#include "orte/pmi/pmix/module.h"
#include "orte/pmi/relay.h"

enum { LOW_DESCRIPTORS = 16 };

/* In an annex, a rank can be here before the news of its job. */
typedef struct {
    int fd;
    uint32_t job;
} early_client_t;

typedef struct {
    backend_t backend;
    const pmi_host_t *host;
    const char *tmpdir;
    gate_socket_t socket;
    bool has_listened;
    gate_t *gate;
    uint32_t last_job;
    early_client_t *early;
    size_t early_count;
    const pmix_module_t *pmix; /* once started */
    problem_t problem;         /* why it did not start */
    uint16_t relay_port;       /* 0 while sockets can be handed over */
    int reserved[LOW_DESCRIPTORS];
} resident_t;

static void start_library(resident_t *self)
{
    self->host->starting_threads(self->host->context);
    const pmix_module_t *module =
        plugin_load_installed("rollcall_pmix.so", "rollcall_pmix_module", &self->problem);
    const char *folder = module ? folder_get(self->tmpdir, &self->problem) : NULL;
    if (!folder)
        return;
    for (size_t i = 0; i < LOW_DESCRIPTORS; i++)
        fd_close(&self->reserved[i]);
    if (!param_bool("pmi_relay_sockets"))
        handover_begin();
    if (module->start(self->host, folder, &self->problem))
        self->pmix = module;
    if (!handover_end() && self->pmix)
        self->relay_port = module->own_port();
}

static bool open_job(resident_t *self, uint32_t job)
{
    if (!self->host->find_job(self->host->context, job))
        return false;
    if (!self->pmix && !self->problem.status)
        start_library(self);
    if (self->pmix)
        self->pmix->add_job(job);
    else
        self->host->failed(self->host->context, job, &self->problem);
    return self->pmix != NULL;
}

static void on_client(void *context, int fd, uint32_t job)
{
    resident_t *self = context;
    if (job > self->last_job) {
        *APPEND(self->early, self->early_count) = (early_client_t){fd, job};
        return;
    }
    if (!open_job(self, job)) {
        close(fd);
        return;
    }
    if (self->relay_port)
        relay_to_port(fd, self->relay_port);
    else
        handover_pass(fd);
    self->host->approaching(self->host->context, job);
}

static void learn_job(backend_t *backend, const job_t *job)
{
    resident_t *self = (resident_t *) backend;
    early_client_t *early = self->early;
    size_t count = self->early_count;
    self->last_job = job->id;
    self->early = NULL;
    self->early_count = 0;
    for (size_t i = 0; i < count; i++)
        on_client(self, early[i].fd, early[i].job);
    free(early);
}

static void open_gate(resident_t *self, gate_socket_t socket)
{
    self->socket = socket;
    self->has_listened = true;
    if (socket.fd >= 0)
        self->gate = gate_open(socket.fd, &self->host->fleet->id, on_client, self);
}

static unsigned port(backend_t *backend, uint32_t job)
{
    resident_t *self = (resident_t *) backend;
    if (!self->has_listened)
        open_gate(self, gate_listen());
    return self->socket.port;
}

static void expect_clients(backend_t *backend, uint32_t job)
{
    open_job((resident_t *) backend, job);
}

static void serve(backend_t *backend, proc_t owner, replier_t replier)
{
    resident_t *self = (resident_t *) backend;
    if (open_job(self, owner.job))
        self->pmix->serve(owner, replier);
    else
        reply_to(replier, REPLY_NOT_FOUND, (span_t){0});
}

static void forget_job(backend_t *backend, uint32_t job)
{
    const resident_t *self = (resident_t *) backend;
    if (self->pmix)
        self->pmix->remove_job(job);
}

static bool wind_up(backend_t *backend, bool at_once)
{
    const resident_t *self = (resident_t *) backend;
    return at_once || !self->pmix || !self->pmix->is_removing();
}

backend_t *resident_create(const pmi_host_t *host, const char *tmpdir, int listener)
{
    resident_t *self = NEW(resident_t);
    *self =
        (resident_t){.backend = {learn_job, port, expect_clients, NULL, serve, forget_job, wind_up},
                     .host = host,
                     .tmpdir = tmpdir};
    /* Old libpmix selects on its first descriptors, so by the time that hundreds of ranks are
     * running there must still be low numbers for it. */
    for (size_t i = 0; i < LOW_DESCRIPTORS; i++)
        self->reserved[i] = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
    if (listener >= 0)
        open_gate(self, (gate_socket_t){.fd = listener});
    return &self->backend;
}
