#include "orte/pmi/pmi.h"

#include "orte/pmi/embedded.h"
#include "orte/pmi/folder.h"
#include "orte/pmi/pmi1.h"
#include "orte/pmi/server/pool.h"

struct pmi {
    const pmi_host_t *host;
    backend_t *pmix;
    pmi1_t *pmi1;
};

pmi_t *pmi_create(const pmi_host_t *host, const char *tmpdir)
{
    pmi_t *pmi = NEW(pmi_t);
    *pmi = (pmi_t){host,
                   host->fleet->standing ? server_pool_create(host, tmpdir)
                                         : embedded_create(host, tmpdir, -1),
                   pmi1_create(host)};
    return pmi;
}

void pmi_learn_job(pmi_t *pmi, const job_t *job)
{
    pmi->pmix->learn_job(pmi->pmix, job);
}

void pmi_expect_clients(pmi_t *pmi, uint32_t job)
{
    pmi->pmix->expect_clients(pmi->pmix, job);
}

/* These are what PMIx_server_setup_fork would set, were libpmix running already. */
static void set_pmix_variables(const pmi_t *pmi, const job_t *job, uint32_t rank, strv_t *env)
{
    static const char *const uri_names[] = {"PMIX_SERVER_URI2", "PMIX_SERVER_URI21",
                                            "PMIX_SERVER_URI3", "PMIX_SERVER_URI4",
                                            "PMIX_SERVER_URI41"};
    const pmi_host_t *host = pmi->host;
    unsigned port = pmi->pmix->port(pmi->pmix, job->id);
    for (size_t i = 0; i < COUNT_OF(uri_names); i++)
        env_setf(env, uri_names[i], NSPACE_FORMAT ".%u;tcp4://127.0.0.1:%u", host->fleet->id.text,
                 0U, host->self, port);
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
    if (pmi->pmix->catch_up)
        pmi->pmix->catch_up(pmi->pmix, proc.job);
}

void pmi_serve(pmi_t *pmi, proc_t owner, replier_t replier)
{
    pmi->pmix->serve(pmi->pmix, owner, replier);
}

void pmi_forget_job(pmi_t *pmi, uint32_t job)
{
    pmi1_forget_job(pmi->pmi1, job);
    pmi->pmix->forget_job(pmi->pmix, job);
}

bool pmi_wind_up(pmi_t *pmi, bool at_once)
{
    return pmi->pmix->wind_up(pmi->pmix, at_once);
}

void pmi_remove_files(pmi_t *pmi)
{
    folder_remove();
}
