#include "orte/pmi/pmi.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "opal/mca/components.h"
#include "opal/mca/params.h"
#include "opal/util/files.h"
#include "opal/util/log.h"
#include "opal/util/loop.h"
#include "opal/util/text.h"
#include "orte/pmi/gate.h"
#include "orte/pmi/handover.h"
#include "orte/pmi/pmi1.h"
#include "orte/pmi/pmix/module.h"
#include "orte/pmi/relay.h"

enum { LOW_DESCRIPTORS = 16 };

struct pmi {
    const pmi_host_t *host;
    char *tmpdir;
    char *folder; /* once made */
    gate_t *gate;
    bool gate_failed;
    const pmix_module_t *pmix; /* once started */
    problem_t pmix_problem;
    uint16_t relay_port; /* 0 while sockets can be handed over */
    int reserved[LOW_DESCRIPTORS];
    pmi1_t *pmi1;
};

pmi_t *pmi_create(const pmi_host_t *host, const char *tmpdir)
{
    pmi_t *pmi = NEW(pmi_t);
    *pmi = (pmi_t){.host = host,
                   .tmpdir = absolute_path(NULL, tmpdir && *tmpdir ? tmpdir : "/tmp"),
                   .pmi1 = pmi1_create(host)};
    /* Old libpmix selects on its first descriptors, so by the time that hundreds of ranks are
     * running there must still be low numbers for it. */
    for (size_t i = 0; i < LOW_DESCRIPTORS; i++)
        pmi->reserved[i] = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
    return pmi;
}

static const char *folder_of_this_process;

/* Not safe in a handler if it was malloc that aborted, so the alarm ends a deadlock. */
static void remove_files_and_die(int number)
{
    signal(SIGALRM, SIG_DFL);
    alarm(2);
    file_remove_tree(folder_of_this_process);
    raise(number);
}

/* A library's failed assertion must leave no files: UCX 1.13 has one that a peer trips by dying
 * while a link to it is being opened. */
static void remove_on_abort(const char *folder)
{
    folder_of_this_process = xstrdup(folder);
    struct sigaction action = {.sa_handler = remove_files_and_die, .sa_flags = (int) SA_RESETHAND};
    sigaction(SIGABRT, &action, NULL);
}

static bool make_folder(pmi_t *pmi, problem_t *problem)
{
    enum {
        LONGEST_PARENT = 1024
    }; /* MPI libraries add to the path, in buffers of PATH_MAX or less */
    const char *parents[] = {pmi->tmpdir, "/tmp", "/var/tmp", "/dev/shm"};
    for (size_t i = 0; i < COUNT_OF(parents) && !pmi->folder; i++) {
        char *folder = xasprintf("%s/rollcall.%s", parents[i], token_generate().text);
        if (strlen(parents[i]) <= LONGEST_PARENT && mkdir(folder, S_IRWXU) == 0)
            pmi->folder = folder;
        else
            free(folder);
    }
    if (pmi->folder && !folder_of_this_process)
        remove_on_abort(pmi->folder);
    return pmi->folder ||
           fail_with(problem, STATUS_RUNTIME, "cannot make a folder in %s or /tmp: %s; set TMPDIR",
                     pmi->tmpdir, strerror(errno));
}

void pmi_remove_files(pmi_t *pmi)
{
    if (pmi->folder)
        file_remove_tree(pmi->folder);
}

static bool start_pmix(pmi_t *pmi)
{
    problem_t *problem = &pmi->pmix_problem;
    if (pmi->pmix || problem->status)
        return pmi->pmix != NULL;
    pmi->host->starting_threads(pmi->host->context);
    char *path = installed_path(ROLLCALL_PLUGIN_FOLDER "/rollcall_pmix.so");
    const pmix_module_t *module = plugin_load(path, "rollcall_pmix_module", problem);
    free(path);
    if (!module || !make_folder(pmi, problem))
        return false;
    for (size_t i = 0; i < LOW_DESCRIPTORS; i++)
        fd_close(&pmi->reserved[i]);
    if (!param_bool("pmi_relay_sockets"))
        handover_begin();
    if (module->start(pmi->host, pmi->folder, problem))
        pmi->pmix = module;
    if (!handover_end() && pmi->pmix)
        pmi->relay_port = module->own_port();
    return pmi->pmix != NULL;
}

static bool serve_job(pmi_t *pmi, uint32_t id)
{
    const job_t *job = pmi->host->find_job(pmi->host->context, id);
    problem_t problem;
    if (!job)
        return false;
    if (start_pmix(pmi) && pmi->pmix->add_job(job, &problem))
        return true;
    pmi->host->failed(pmi->host->context, id, pmi->pmix ? &problem : &pmi->pmix_problem);
    return false;
}

void pmi_expect_clients(pmi_t *pmi, uint32_t job)
{
    serve_job(pmi, job);
}

static void on_client(void *context, int fd, uint32_t job)
{
    pmi_t *pmi = context;
    if (!serve_job(pmi, job)) {
        close(fd);
        return;
    }
    if (pmi->relay_port)
        relay_to_port(fd, pmi->relay_port);
    else
        handover_pass(fd);
    pmi->host->approaching(pmi->host->context, job);
}

static void open_gate(pmi_t *pmi)
{
    if (pmi->gate || pmi->gate_failed)
        return;
    pmi->gate = gate_open(&pmi->host->fleet->id, on_client, pmi);
    pmi->gate_failed = !pmi->gate;
    if (pmi->gate_failed)
        log_notice("cannot listen on 127.0.0.1 (%s), so Open MPI programs cannot start; bring the "
                   "loopback interface up",
                   strerror(errno));
}

/* These are what PMIx_server_setup_fork would set, were libpmix running already. */
static void set_pmix_variables(const pmi_t *pmi, const job_t *job, uint32_t rank, strv_t *env)
{
    static const char *const uri_names[] = {"PMIX_SERVER_URI2", "PMIX_SERVER_URI21",
                                            "PMIX_SERVER_URI3", "PMIX_SERVER_URI4",
                                            "PMIX_SERVER_URI41"};
    const pmi_host_t *host = pmi->host;
    for (size_t i = 0; i < COUNT_OF(uri_names); i++)
        env_setf(env, uri_names[i], NSPACE_FORMAT ".%u;tcp4://127.0.0.1:%u", host->fleet->id.text,
                 0U, host->self, pmi->gate ? gate_port(pmi->gate) : 0);
    env_setf(env, "PMIX_NAMESPACE", NSPACE_FORMAT, host->fleet->id.text, job->id);
    env_setf(env, "PMIX_RANK", "%u", rank);
    env_set(env, "PMIX_HOSTNAME", fleet_name(host->fleet, host->self));
    env_set(env, "PMIX_VERSION", ROLLCALL_PMIX_VERSION);
    env_set(env, "PMIX_SECURITY_MODE", "native");
    env_set(env, "PMIX_GDS_MODULE", "hash");
    env_set(env, "PMIX_BFROP_BUFFER_TYPE", "PMIX_BFROP_BUFFER_NON_DESC");
}

int pmi_prepare_rank(pmi_t *pmi, const job_t *job, uint32_t rank, strv_t *env)
{
    open_gate(pmi);
    set_pmix_variables(pmi, job, rank, env);
    env_setf(env, "PMI_FD", "%d", PMI1_FD);
    env_setf(env, "PMI_RANK", "%u", rank);
    env_setf(env, "PMI_SIZE", "%u", job->map.size);
    if (job->parent.job)
        env_set(env, "PMI_SPAWNED", "1");
    env_default(env, "MPIR_CVAR_PMI_VERSION",
                "1"); /* MPICH 5 will not choose between the two itself */
    return pmi1_connect(pmi->pmi1, job, rank);
}

void pmi_rank_exited(pmi_t *pmi, proc_t proc)
{
    pmi1_disconnect(pmi->pmi1, proc);
}

void pmi_serve(pmi_t *pmi, proc_t owner, replier_t replier)
{
    if (serve_job(pmi, owner.job))
        pmi->pmix->serve(owner, replier);
    else
        reply_to(replier, REPLY_NOT_FOUND, (span_t){0});
}

void pmi_forget_job(pmi_t *pmi, uint32_t job)
{
    pmi1_forget_job(pmi->pmi1, job);
    if (pmi->pmix)
        pmi->pmix->remove_job(job);
}
