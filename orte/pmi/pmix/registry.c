#include "orte/pmi/pmix/registry.h"

#include <sys/stat.h>
#include <unistd.h>

#include "opal/sys/files.h"
#include "opal/util/log.h"
#include "opal/util/text.h"
#include "orte/pmi/compat/events.h"
#include "orte/pmi/pmix/description.h"

typedef struct {
    uint32_t id;
    char *folder; /* NULL if no rank of it is our client */
    uint32_t local_count;
    bool is_registered;
    replier_t store_asker; /* who waits for that, if anybody */
    pmix_client_t client;  /* the last that connected */
    UT_hash_handle hh;
} entry_t;

/* One call that libpmix is working on. */
typedef struct {
    uint32_t job;
    infos_t lent; /* empty for a client's */
    pmix_status_t status;
} registration_t;

static entry_t *entries;
static size_t removals;

static entry_t *find_entry(uint32_t id)
{
    entry_t *entry;
    HASH_FIND(hh, entries, &id, sizeof id, entry);
    return entry;
}

static void define_pset(const job_t *job, const char *name)
{
    pmix_proc_t *members = NULL;
    size_t count = 0;
    describe_pset(job, name, &members, &count);
    events_run_at_once(true);
    PMIx_server_define_process_set(members, count, (char *) name);
    events_run_at_once(false);
    free(members);
}

/* libpmix tells a rank where its shared store is by these variables. */
static void reply_with_store(uint32_t id, replier_t replier)
{
    static const char *const of_store[] = {"PMIX_GDS_*", "PMIX_DSTORE_*", NULL};
    strv_t env = site_client_variables((proc_t){id, 0}), wanted = env_select(&env, of_store);
    packer_t packer = {0};
    pack_strv(&packer, &wanted);
    reply_to(replier, &(reply_t){.status = REPLY_OK, .data = span_of(packer.bytes)});
    bytes_unref(packer.bytes);
    strv_clear(&wanted);
    strv_clear(&env);
}

static void note_registered(entry_t *entry)
{
    strv_t psets = registry_list_psets(entry->id);
    for (size_t i = 0; i < psets.count; i++)
        define_pset(host_find_job(site.host, entry->id), psets.items[i]);
    strv_clear(&psets);
    entry->is_registered = true;
    if (entry->store_asker.callback)
        reply_with_store(entry->id, entry->store_asker);
}

static void finish_registration(void *context)
{
    registration_t *registration = context;
    if (registration->status != PMIX_SUCCESS && registration->status != PMIX_OPERATION_SUCCEEDED) {
        problem_t problem;
        problem_set(&problem, STATUS_RUNTIME, "the PMIx server refused the job: %s",
                    PMIx_Error_string(registration->status));
        host_fail_job(site.host, registration->job, &problem);
    }
    if (registration->lent.count > 0 && find_entry(registration->job))
        note_registered(find_entry(registration->job));
    infos_clear(&registration->lent);
    free(registration);
}

/* Any thread. */
static void on_registered(pmix_status_t status, void *context)
{
    ((registration_t *) context)->status = status;
    loop_post(site.host->loop, finish_registration, context);
}

static void register_namespace(const hosted_job_t *hosted, const entry_t *entry)
{
    pmix_proc_t proc = proc_to_pmix((proc_t){entry->id, RANK_ALL});
    registration_t *registration = NEW(registration_t);
    *registration = (registration_t){.job = entry->id, .lent = describe_job(hosted, entry->folder)};
    const infos_t *list = &registration->lent;
    pmix_status_t status =
        PMIx_server_register_nspace(proc.nspace, (int) entry->local_count, list->items, list->count,
                                    on_registered, registration);
    if (status != PMIX_SUCCESS)
        on_registered(status, registration);
}

static void register_client(proc_t client)
{
    pmix_proc_t proc = proc_to_pmix(client);
    registration_t *registration =
        xmemdup(&(registration_t){.job = client.job}, sizeof *registration);
    pmix_status_t status =
        PMIx_server_register_client(&proc, geteuid(), getegid(), NULL, on_registered, registration);
    if (status != PMIX_SUCCESS)
        on_registered(status, registration);
}

/* libpmix takes things in turn, so whatever it is given after this finds the job registered. */
void registry_add(uint32_t id)
{
    const pmi_host_t *host = site.host;
    hosted_job_t hosted = host->find_job(host->context, id);
    const job_t *job = hosted.job;
    if (!job || find_entry(id))
        return;
    uint32_t local_count = hosted.is_served ? roster_count(&job->roster, host->self) : 0;
    entry_t *entry = NEW(entry_t);
    *entry = (entry_t){.id = id, .local_count = local_count};
    HASH_ADD(hh, entries, id, sizeof entry->id, entry);
    if (local_count > 0) {
        entry->folder = xasprintf("%s/%u", site.folder, id);
        mkdir(entry->folder, S_IRWXU);
    }
    register_namespace(&hosted, entry);
    for (uint32_t i = 0; i < local_count; i++)
        register_client((proc_t){id, roster_ranks(&job->roster, host->self)[i]});
}

/* Any thread. */
static void on_located(pmix_status_t status, void *lent)
{
    infos_clear(lent);
    free(lent);
}

/* A negative number of ranks makes the call add to what libpmix has. */
void registry_locate(proc_t proc)
{
    const job_t *job = host_find_job(site.host, proc.job);
    if (!job || !job_is_lazy(job) || proc.rank >= job->map.size)
        return;
    infos_t *lent = NEW(infos_t);
    describe_location(lent, job, proc.rank);
    pmix_status_t status = PMIx_server_register_nspace(proc_to_pmix(proc).nspace, -1, lent->items,
                                                       lent->count, on_located, lent);
    if (status != PMIX_SUCCESS)
        on_located(status, lent);
}

void registry_describe_store(uint32_t id, replier_t replier)
{
    entry_t *entry = find_entry(id);
    if (entry->is_registered)
        reply_with_store(id, replier);
    else
        entry->store_asker = replier;
}

void registry_note_client(const pmix_client_t *client)
{
    entry_t *entry = find_entry(client->job);
    if (entry)
        entry->client = *client;
}

const char *registry_client_version(uint32_t id)
{
    const entry_t *entry = find_entry(id);
    return entry ? entry->client.version : "";
}

strv_t registry_list_psets(uint32_t id)
{
    strv_t names = {0};
    for (const entry_t *entry = entries; entry; entry = entry->hh.next) {
        const job_t *job = host_find_job(site.host, entry->id);
        for (size_t i = 0;
             job && (id ? job->id == id : entry->local_count > 0) && i < job->program_count; i++)
            if (job->programs[i].pset && !strv_contains(&names, job->programs[i].pset))
                strv_add(&names, job->programs[i].pset);
    }
    return names;
}

static void finish_removal(void *folder)
{
    if (folder)
        file_remove_tree(folder);
    free(folder);
    removals--;
    site.host->settled(site.host->context);
}

/* Any thread. */
static void on_deregistered(pmix_status_t status, void *folder)
{
    loop_post(site.host->loop, finish_removal, folder);
}

/* This is also when libpmix removes the files that ranks have named for the whole job. */
void registry_remove(uint32_t id)
{
    entry_t *entry = find_entry(id);
    if (!entry)
        return;
    pmix_proc_t proc = proc_to_pmix((proc_t){id, RANK_ALL});
    if (!entry->is_registered && entry->store_asker.callback)
        reply_with_status(entry->store_asker, REPLY_FAILED);
    removals++;
    PMIx_server_deregister_nspace(proc.nspace, on_deregistered, entry->folder);
    HASH_DEL(entries, entry);
    free(entry);
}

bool registry_is_removing(void)
{
    return removals > 0;
}
