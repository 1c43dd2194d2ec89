#include "orte/pmi/pmix/registry.h"

#include <sys/stat.h>
#include <unistd.h>

#include "opal/util/files.h"
#include "opal/util/log.h"
#include "opal/util/text.h"

typedef struct {
    uint32_t id;
    char *folder; /* NULL if no rank of it is our client */
    uint32_t local_count;
    local_facts_t facts;
    UT_hash_handle hh;
} entry_t;

/* One call that libpmix is working on. */
typedef struct {
    uint32_t job;
    infos_t lent;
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

static void print_ranks(FILE *out, const job_t *job, uint32_t host)
{
    for (uint32_t i = 0; i < roster_count(&job->roster, host); i++)
        fprintf(out, "%s%u", i ? "," : "", roster_ranks(&job->roster, host)[i]);
}

/* From these two, libpmix works out where every rank is. */
static void add_maps(infos_t *list, const job_t *job)
{
    draft_t nodes, ranks;
    fputs("raw:", draft_open(&nodes));
    fputs("raw:", draft_open(&ranks));
    for (size_t i = 0; i < job->roster.host_count; i++) {
        fprintf(nodes.stream, "%s%s", i ? "," : "",
                fleet_name(site.host->fleet, job->roster.hosts[i]));
        fputs(i ? ";" : "", ranks.stream);
        print_ranks(ranks.stream, job, job->roster.hosts[i]);
    }
    infos_take_text(list, PMIX_NODE_MAP, draft_close(&nodes));
    infos_take_text(list, PMIX_PROC_MAP, draft_close(&ranks));
}

static void add_binding(infos_t *list, const char *cpus)
{
    pmix_cpuset_t cpuset = {.source = "hwloc", .bitmap = cpuset_from_text(cpus)};
    char *locality = NULL;
    if (cpuset.bitmap && PMIx_server_generate_locality_string(&cpuset, &locality) == PMIX_SUCCESS &&
        locality) {
        infos_take_text(list, PMIX_LOCALITY_STRING, locality);
        infos_take_text(list, PMIX_CPUSET, xasprintf("hwloc:%s", cpus));
    }
    hwloc_bitmap_free(cpuset.bitmap);
}

static void add_rank(infos_t *list, const job_t *job, const entry_t *entry, uint32_t node,
                     uint32_t local_rank)
{
    uint32_t host = job->roster.hosts[node], rank = roster_ranks(&job->roster, host)[local_rank];
    const program_t *program = &job->programs[job->map.program[rank]];
    infos_t about = {0};
    infos_add(&about, PMIX_RANK, &rank, PMIX_PROC_RANK);
    infos_add(&about, PMIX_LOCAL_RANK, &(uint16_t){(uint16_t) local_rank}, PMIX_UINT16);
    infos_add_u32(&about, PMIX_APPNUM, job->map.program[rank]);
    infos_add_u32(&about, PMIX_NODEID, node);
    if (program->pset)
        infos_add(&about, PMIX_PSET_NAME, program->pset, PMIX_STRING);
    bool is_client = host == site.host->self && entry->local_count > 0;
    if (is_client) {
        infos_add(&about, PMIX_NODE_RANK,
                  &(uint16_t){(uint16_t) (entry->facts.first_node_rank + local_rank)}, PMIX_UINT16);
        infos_add(&about, PMIX_GLOBAL_RANK, &rank, PMIX_PROC_RANK);
        infos_add(&about, PMIX_HOSTNAME, fleet_name(site.host->fleet, host), PMIX_STRING);
        add_binding(&about, map_cpus(&job->map, rank));
    }
    if (is_client && job->parent.job) {
        pmix_proc_t parent = proc_to_pmix(job->parent);
        infos_add(&about, PMIX_PARENT_ID, &parent, PMIX_PROC);
        infos_add(&about, PMIX_SPAWNED, &(bool){true}, PMIX_BOOL);
    }
    infos_nest(list, PMIX_PROC_DATA, &about);
}

/* Other hosts' ranks are described only where they differ in more than their host. */
static void add_ranks(infos_t *list, const job_t *job, const entry_t *entry)
{
    bool all = job->program_count > 1 || job->programs[0].pset;
    for (uint32_t node = 0; node < job->roster.host_count; node++)
        if (all || job->roster.hosts[node] == site.host->self)
            for (uint32_t i = 0; i < roster_count(&job->roster, job->roster.hosts[node]); i++)
                add_rank(list, job, entry, node, i);
}

static void add_programs(infos_t *list, const job_t *job)
{
    for (uint32_t first = 0, end = 0; first < job->map.size; first = end) {
        uint32_t number = job->map.program[first];
        while (end < job->map.size && job->map.program[end] == number)
            end++;
        infos_t about = {0};
        infos_add_u32(&about, PMIX_APPNUM, number);
        infos_add_u32(&about, PMIX_APP_SIZE, end - first);
        infos_add(&about, PMIX_APPLDR, &first, PMIX_PROC_RANK);
        infos_take_text(&about, PMIX_APP_ARGV, strv_join(&job->programs[number].argv, " "));
        if (job->programs[number].pset) /* where clients since libpmix 5 look for it */
            infos_add(&about, PMIX_PSET_NAME, job->programs[number].pset, PMIX_STRING);
        infos_nest(list, PMIX_APP_INFO_ARRAY, &about);
    }
}

static void add_local_facts(infos_t *list, const job_t *job, const entry_t *entry)
{
    draft_t peers;
    print_ranks(draft_open(&peers), job, site.host->self);
    infos_take_text(list, PMIX_LOCAL_PEERS, draft_close(&peers));
    infos_add_u32(list, PMIX_LOCAL_SIZE, entry->local_count);
    infos_add(list, PMIX_TMPDIR, site.folder, PMIX_STRING);
    infos_add(list, PMIX_NSDIR, entry->folder, PMIX_STRING);
    infos_add(list, PMIX_TDIR_RMCLEAN, &(bool){true}, PMIX_BOOL);
    if (job->options.shortcuts)
        infos_add(list, "pmix.hwlocxml2", site.topology_xml, PMIX_STRING);
    if (entry->facts.crowded) /* Open MPI 5 yields even if it is false */
        infos_add(list, PMIX_NODE_OVERSUBSCRIBED, &(bool){true}, PMIX_BOOL);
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
    infos_clear(&registration->lent);
    free(registration);
}

/* Any thread. */
static void on_registered(pmix_status_t status, void *context)
{
    ((registration_t *) context)->status = status;
    loop_post(site.host->loop, finish_registration, context);
}

static void register_namespace(const job_t *job, const entry_t *entry)
{
    pmix_proc_t proc = proc_to_pmix((proc_t){job->id, RANK_ALL});
    registration_t *registration = xmemdup(&(registration_t){.job = job->id}, sizeof *registration);
    infos_t *list = &registration->lent;
    infos_add(list, PMIX_JOBID, proc.nspace, PMIX_STRING);
    infos_add_u32(list, PMIX_JOB_SIZE, job->map.size);
    infos_add_u32(list, PMIX_UNIV_SIZE, job->universe_size);
    infos_add_u32(list, PMIX_MAX_PROCS, job->universe_size);
    infos_add_u32(list, PMIX_JOB_NUM_APPS, (uint32_t) job->program_count);
    add_maps(list, job);
    add_programs(list, job);
    if (entry->local_count > 0)
        add_local_facts(list, job, entry);
    add_ranks(list, job, entry);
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
    *entry = (entry_t){.id = id, .local_count = local_count, .facts = hosted.facts};
    HASH_ADD(hh, entries, id, sizeof entry->id, entry);
    if (local_count > 0) {
        entry->folder = xasprintf("%s/%u", site.folder, id);
        mkdir(entry->folder, S_IRWXU);
    }
    register_namespace(job, entry);
    for (uint32_t i = 0; i < local_count; i++)
        register_client((proc_t){id, roster_ranks(&job->roster, host->self)[i]});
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
    removals++;
    PMIx_server_deregister_nspace(proc.nspace, on_deregistered, entry->folder);
    HASH_DEL(entries, entry);
    free(entry);
}

bool registry_is_removing(void)
{
    return removals > 0;
}
