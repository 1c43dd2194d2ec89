#include "orte/pmi/pmi.h"

#include "opal/util/containers.h"
#include "opal/util/text.h"
#include "orte/pmi/contact.h"
#include "orte/pmi/embedded.h"
#include "orte/pmi/folder.h"
#include "orte/pmi/server/pool.h"

/* A job that is over sooner pays for no files. */
#define TOOLS_AFTER_SECONDS 0.2

typedef struct {
    pmi_t *pmi;
    const job_t *job;
    watch_t *store_ready;
    strv_t store_variables;
    watch_t *announcer;
    const char *contact_folder; /* once it has been announced to tools */
    UT_hash_handle hh;
} served_t;

struct pmi {
    const pmi_host_t *host;
    const char *tmpdir;
    backend_t *pmix;
    simple_server_t *simple;
    served_t *jobs;
};

pmi_t *pmi_create(const pmi_host_t *host, const char *tmpdir)
{
    pmi_t *pmi = NEW(pmi_t);
    *pmi = (pmi_t){.host = host,
                   .tmpdir = tmpdir,
                   .pmix = host->fleet->standing ? server_pool_create(host, tmpdir)
                                                 : embedded_create(host, tmpdir, -1),
                   .simple = simple_create(host, tmpdir)};
    return pmi;
}

static served_t *find(const pmi_t *pmi, uint32_t job)
{
    served_t *served;
    HASH_FIND(hh, pmi->jobs, &job, sizeof job, served);
    return served;
}

static char *server_uri(const pmi_t *pmi, const job_t *job)
{
    return contact_uri(pmi->host, pmi->pmix->port(pmi->pmix, job->id));
}

static void announce_to_tools(void *context)
{
    served_t *served = context;
    if (served->job->parent.job || served->contact_folder ||
        !(served->contact_folder = folder_get(served->pmi->tmpdir, &(problem_t){0})))
        return;
    char *uri = server_uri(served->pmi, served->job);
    contact_write(served->contact_folder, served->job->numbering.mpirun_pid, uri);
    free(uri);
}

void pmi_learn_job(pmi_t *pmi, const job_t *job)
{
    served_t *served = NEW(served_t);
    *served = (served_t){.pmi = pmi,
                         .job = job,
                         .announcer = watch_timer(pmi->host->loop, announce_to_tools, served)};
    HASH_ADD_KEYPTR(hh, pmi->jobs, &job->id, sizeof job->id, served);
    if (pmi->host->self == DAEMON_HEAD)
        timer_set(served->announcer, TOOLS_AFTER_SECONDS);
    pmi->pmix->learn_job(pmi->pmix, job);
}

void pmi_expect_clients(pmi_t *pmi, uint32_t job)
{
    pmi->pmix->expect_clients(pmi->pmix, job);
    announce_to_tools(find(pmi, job));
}

static void on_store(void *context, const reply_t *reply)
{
    served_t *served = context;
    if (reply->status == REPLY_OK)
        served->store_variables = unpack_strv(&(unpacker_t){.rest = reply->data});
    watch_trigger(served->store_ready);
}

void pmi_open_store(pmi_t *pmi, uint32_t job, watch_t *ready)
{
    served_t *served = find(pmi, job);
    served->store_ready = ready;
    pmi->pmix->open_store(pmi->pmix, job, (replier_t){on_store, served});
}

/* The kernel tells us who each client is, so no other way of asking is offered. */
static void choose_security(const pmi_host_t *host, proc_t proc, strv_t *env)
{
    const char *wanted = env_get(env, "PMIX_MCA_psec");
    bool is_served =
        !wanted || (*wanted == '^' ? !strstr(wanted, "native")
                                   : strstr(wanted, "native") || strstr(wanted, "none"));
    if (!is_served && proc.rank == 0)
        host_warn(
            host, proc,
            xasprintf(
                "PMIX_MCA_psec=%s has no effect: ranks use native, and the kernel vouches for "
                "their user",
                wanted));
    if (!is_served)
        env_unset(env, "PMIX_MCA_psec");
    env_set(env, "PMIX_SECURITY_MODE", "native,none");
}

/* These are what PMIx_server_setup_fork would set, were libpmix running already. */
static void set_pmix_variables(const pmi_t *pmi, const job_t *job, uint32_t rank, strv_t *env)
{
    static const char *const uri_names[] = {"PMIX_SERVER_URI2", "PMIX_SERVER_URI21",
                                            "PMIX_SERVER_URI3", "PMIX_SERVER_URI4",
                                            "PMIX_SERVER_URI41"};
    const pmi_host_t *host = pmi->host;
    char *uri = server_uri(pmi, job);
    for (size_t i = 0; i < COUNT_OF(uri_names); i++)
        env_set(env, uri_names[i], uri);
    free(uri);
    env_setf(env, "PMIX_NAMESPACE", NSPACE_FORMAT, host->fleet->id.text, job->id);
    env_setf(env, "PMIX_RANK", "%u", rank);
    env_set(env, "PMIX_HOSTNAME", fleet_name(host->fleet, host->self));
    env_default(env, "PMIX_VERSION", ROLLCALL_PMIX_VERSION);
    choose_security(host, (proc_t){.job = job->id, .rank = rank}, env);
    env_set(env, "PMIX_GDS_MODULE", "hash");
    env_set(env, "PMIX_BFROP_BUFFER_TYPE", "PMIX_BFROP_BUFFER_NON_DESC");
    env_merge(env, &find(pmi, job->id)->store_variables);
}

bool pmi_prepare_rank(pmi_t *pmi, const job_t *job, uint32_t rank, bool is_mpich, strv_t *env,
                      int *fd)
{
    set_pmix_variables(pmi, job, rank, env);
    return simple_prepare_rank(pmi->simple, job, rank, is_mpich, env, fd);
}

void pmi_deliver(pmi_t *pmi, const notification_t *event)
{
    pmi->pmix->deliver(pmi->pmix, event);
}

void pmi_rank_exited(pmi_t *pmi, proc_t proc)
{
    simple_rank_exited(pmi->simple, proc);
    if (pmi->pmix->catch_up)
        pmi->pmix->catch_up(pmi->pmix, proc.job);
}

bool pmi_is_reading(const pmi_t *pmi, proc_t proc)
{
    return pmi->pmix->is_reading && pmi->pmix->is_reading(pmi->pmix, proc);
}

void pmi_describe_waits(const pmi_t *pmi, roll_answer_t *roll)
{
    simple_describe_waits(pmi->simple, roll);
}

void pmi_serve(pmi_t *pmi, proc_t owner, replier_t replier)
{
    pmi->pmix->serve(pmi->pmix, owner, replier);
}

void pmi_forget_job(pmi_t *pmi, uint32_t job)
{
    served_t *served = find(pmi, job);
    simple_forget_job(pmi->simple, job);
    pmi->pmix->forget_job(pmi->pmix, job);
    if (served->contact_folder)
        contact_remove(served->contact_folder, served->job->numbering.mpirun_pid);
    HASH_DEL(pmi->jobs, served);
    watch_destroy(served->announcer);
    strv_clear(&served->store_variables);
    free(served);
}

bool pmi_wind_up(pmi_t *pmi, bool at_once)
{
    return pmi->pmix->wind_up(pmi->pmix, at_once);
}

void pmi_remove_files(pmi_t *pmi)
{
    folder_remove();
}
