#include "orte/pmi/pmix/site.h"

#include "opal/util/text.h"

pmix_site_t site;

proc_t proc_from_pmix(const pmix_proc_t *proc)
{
    proc_t ours = {0, proc->rank == PMIX_RANK_WILDCARD ? RANK_ALL : MIN(proc->rank, RANK_NONE)};
    const char *at = memchr(proc->nspace, '@', sizeof proc->nspace);
    if (at && parse_count(at + 1, 1, UINT32_MAX, &ours.job) &&
        !same_text(proc_to_pmix(ours).nspace, proc->nspace))
        ours.job = 0;
    return ours;
}

pmix_proc_t proc_to_pmix(proc_t proc)
{
    pmix_proc_t theirs = {.rank = proc.rank == RANK_ALL ? PMIX_RANK_WILDCARD : proc.rank};
    snprintf(theirs.nspace, sizeof theirs.nspace, NSPACE_FORMAT, site.host->fleet->id.text,
             proc.job);
    return theirs;
}

pmix_status_t status_to_pmix(unsigned reply_status)
{
    static const pmix_status_t codes[] = {[REPLY_OK] = PMIX_SUCCESS,
                                          [REPLY_FAILED] = PMIX_ERROR,
                                          [REPLY_NOT_FOUND] = PMIX_ERR_NOT_FOUND,
                                          [REPLY_DUPLICATE] = PMIX_ERR_DUPLICATE_KEY,
                                          [REPLY_TIMED_OUT] = PMIX_ERR_TIMEOUT};
    return codes[reply_status];
}

strv_t site_client_variables(proc_t client)
{
    pmix_proc_t proc = proc_to_pmix(client);
    strv_t env = {0};
    PMIx_server_setup_fork(&proc, &env.items);
    while (env.items && env.items[env.count])
        env.count++;
    return env;
}

bool version_is_at_least(const char *version, const char *least)
{
    return strverscmp(version + strcspn(version, "0123456789"), least) >= 0;
}
