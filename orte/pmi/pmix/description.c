#include "orte/pmi/pmix/description.h"

#include <stdlib.h>

#include "opal/util/mem.h"
#include "opal/util/text.h"
#include "orte/hardware/topology.h"
#include "orte/pmi/pmix/site.h"

typedef struct {
    const job_t *job;
    const char *folder;
    uint32_t *leaders;       /* the first rank of each program */
    uint16_t *package_ranks; /* the next, by package */
} description_t;

static void print_ranks(FILE *out, const job_t *job, uint32_t host)
{
    for (uint32_t i = 0; i < roster_count(&job->roster, host); i++)
        fprintf(out, "%s%u", i ? "," : "", roster_ranks(&job->roster, host)[i]);
}

static char *list_nodes(const job_t *job, const char *prefix)
{
    draft_t nodes;
    fputs(prefix, draft_open(&nodes));
    for (size_t i = 0; i < job->roster.host_count; i++)
        fprintf(nodes.stream, "%s%s", i ? "," : "",
                fleet_name(site.host->fleet, job->roster.hosts[i]));
    return draft_close(&nodes);
}

/* From these two, libpmix works out where every rank is. */
static void add_maps(infos_t *list, const job_t *job)
{
    draft_t ranks;
    fputs("raw:", draft_open(&ranks));
    for (size_t i = 0; i < job->roster.host_count; i++) {
        fputs(i ? ";" : "", ranks.stream);
        print_ranks(ranks.stream, job, job->roster.hosts[i]);
    }
    infos_take_text(list, PMIX_NODE_MAP, list_nodes(job, "raw:"));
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

static void add_u16(infos_t *list, const char *key, uint32_t value)
{
    infos_add(list, key, &(uint16_t){(uint16_t) value}, PMIX_UINT16);
}

static void add_rank_number(infos_t *list, const char *key, pmix_rank_t rank)
{
    infos_add(list, key, &rank, PMIX_PROC_RANK);
}

/* A rank that is not bound within one package counts as on the first that it may use. */
static unsigned package_of(const char *cpus)
{
    hwloc_cpuset_t cpuset = *cpus ? cpuset_from_text(cpus) : NULL;
    hwloc_obj_t package = cpuset ? hwloc_get_next_obj_covering_cpuset_by_type(
                                       site.hwloc, cpuset, HWLOC_OBJ_PACKAGE, NULL)
                                 : NULL;
    hwloc_bitmap_free(cpuset);
    return package ? package->logical_index : 0;
}

static void add_origin(infos_t *list, const job_t *job)
{
    pmix_proc_t parent = proc_to_pmix(job->parent);
    infos_add_u32(list, PMIX_REINCARNATION, job->numbering.restart_count);
    infos_add(list, PMIX_SPAWNED, &(bool){job->parent.job != 0}, PMIX_BOOL);
    if (job->parent.job)
        infos_add(list, PMIX_PARENT_ID, &parent, PMIX_PROC);
}

static void add_client(infos_t *about, const description_t *description, uint32_t rank)
{
    const char *cpus = map_cpus(&description->job->map, rank);

    add_u16(about, PMIX_PACKAGE_RANK, description->package_ranks[package_of(cpus)]++);
    infos_take_text(about, PMIX_PROCDIR, xasprintf("%s/%u", description->folder, rank));
    add_binding(about, cpus);
    add_origin(about, description->job);
}

static void add_pset(infos_t *about, const program_t *program)
{
    if (!program->pset)
        return;
    infos_add(about, PMIX_PSET_NAME, program->pset, PMIX_STRING);
    infos_add(
        about, PMIX_PSET_NAMES,
        &(pmix_data_array_t){.type = PMIX_STRING, .size = 1, .array = (void *) &program->pset},
        PMIX_DATA_ARRAY);
}

static void add_rank(infos_t *list, const description_t *description, uint32_t node,
                     uint32_t local_rank)
{
    const job_t *job = description->job;
    uint32_t host = job->roster.hosts[node], rank = roster_ranks(&job->roster, host)[local_rank],
             program = job->map.program[rank];
    infos_t about = {0};
    add_rank_number(&about, PMIX_RANK, rank);
    add_rank_number(&about, PMIX_GLOBAL_RANK, job->numbering.first_global_rank + rank);
    add_rank_number(&about, PMIX_APP_RANK, rank - description->leaders[program]);
    add_u16(&about, PMIX_LOCAL_RANK, local_rank);
    add_u16(&about, PMIX_NODE_RANK, job_first_node_rank(job, node) + local_rank);
    infos_add_u32(&about, PMIX_APPNUM, program);
    infos_add_u32(&about, PMIX_NODEID, host);
    add_pset(&about, &job->programs[program]);
    if (host == site.host->self)
        infos_add(&about, PMIX_HOSTNAME, fleet_name(site.host->fleet, host), PMIX_STRING);
    if (host == site.host->self && description->folder)
        add_client(&about, description, rank);
    infos_nest(list, PMIX_PROC_DATA, &about);
}

void describe_location(infos_t *list, const job_t *job, uint32_t rank)
{
    uint32_t host = job->map.host[rank];
    infos_t about = {0};
    add_rank_number(&about, PMIX_RANK, rank);
    infos_add(&about, PMIX_HOSTNAME, fleet_name(site.host->fleet, host), PMIX_STRING);
    infos_add_u32(&about, PMIX_NODEID, host);
    infos_add_u32(&about, PMIX_APPNUM, job->map.program[rank]);
    infos_nest(list, PMIX_PROC_DATA, &about);
}

/* In place of the maps, from which libpmix would make keys for every rank. It turns its clients
 * away unless it knows something of the job's last rank (4.2 to 6.1). */
static void add_outline(infos_t *list, const job_t *job)
{
    uint32_t last = job->map.size - 1;
    infos_add_u32(list, PMIX_NUM_NODES, (uint32_t) job->roster.host_count);
    infos_take_text(list, PMIX_NODE_LIST, list_nodes(job, ""));
    if (job->map.host[last] != site.host->self)
        describe_location(list, job, last);
}

static void add_programs(infos_t *list, const description_t *description)
{
    const job_t *job = description->job;
    for (uint32_t first = 0, end = 0; first < job->map.size; first = end) {
        uint32_t number = job->map.program[first];
        const program_t *program = &job->programs[number];
        while (end < job->map.size && job->map.program[end] == number)
            end++;
        description->leaders[number] = first;
        infos_t about = {0};
        infos_add_u32(&about, PMIX_APPNUM, number);
        infos_add_u32(&about, PMIX_APP_SIZE, end - first);
        add_rank_number(&about, PMIX_APPLDR, first);
        infos_take_text(&about, PMIX_APP_ARGV, strv_join(&program->argv, " "));
        infos_add(&about, PMIX_WDIR, program->wdir ? program->wdir : "/", PMIX_STRING);
        add_pset(&about, program); /* where clients since libpmix 5 look for it */
        infos_nest(list, PMIX_APP_INFO_ARRAY, &about);
    }
}

/* Those of every job. */
static void add_local_procs(infos_t *about)
{
    pmix_proc_t *procs = NULL;
    size_t count = 0;
    FOR_EACH_HOSTED (id, site.host) {
        const roster_t *roster = &host_find_job(site.host, id)->roster;
        for (uint32_t i = 0; i < roster_count(roster, site.host->self); i++)
            *APPEND(procs, count) =
                proc_to_pmix((proc_t){id, roster_ranks(roster, site.host->self)[i]});
    }
    infos_take_procs(about, PMIX_LOCAL_PROCS, procs, count);
}

static void add_peers(infos_t *list, const job_t *job)
{
    draft_t peers;
    print_ranks(draft_open(&peers), job, site.host->self);
    infos_take_text(list, PMIX_LOCAL_PEERS, draft_close(&peers));
    infos_add_u32(list, PMIX_LOCAL_SIZE, roster_count(&job->roster, site.host->self));
    add_rank_number(list, PMIX_LOCALLDR, roster_ranks(&job->roster, site.host->self)[0]);
}

static void add_node(infos_t *list, const description_t *description, uint32_t node)
{
    const job_t *job = description->job;
    uint32_t host = job->roster.hosts[node];
    infos_t about = {0};
    infos_add(&about, PMIX_HOSTNAME, fleet_name(site.host->fleet, host), PMIX_STRING);
    infos_add_u32(&about, PMIX_NODEID, host);
    infos_add_u32(&about, PMIX_NODE_SIZE, job_node_size(job, node));
    if (host == site.host->self && description->folder)
        add_local_procs(&about);
    if (host == site.host->self)
        add_peers(&about, job);
    infos_nest(list, PMIX_NODE_INFO_ARRAY, &about);
    for (uint32_t i = 0; i < roster_count(&job->roster, host); i++)
        add_rank(list, description, node, i);
}

static void add_local_facts(infos_t *list, const hosted_job_t *hosted, const char *folder)
{
    const job_t *job = hosted->job;
    infos_add(list, PMIX_TMPDIR, site.folder, PMIX_STRING);
    infos_add(list, PMIX_NSDIR, folder, PMIX_STRING);
    infos_add(list, PMIX_TDIR_RMCLEAN, &(bool){true}, PMIX_BOOL);
    if (job->options.params.odls_shortcuts)
        infos_add(list, "pmix.hwlocxml2", site.topology_xml, PMIX_STRING);
    if (hosted->facts.crowded) /* Open MPI 5 yields even if it is false */
        infos_add(list, PMIX_NODE_OVERSUBSCRIBED, &(bool){true}, PMIX_BOOL);
}

static void add_job_facts(infos_t *list, const job_t *job)
{
    pmix_proc_t own = proc_to_pmix((proc_t){job->id, RANK_ALL}),
                server = proc_to_pmix((proc_t){0, site.host->self});
    infos_add_u32(list, PMIX_SESSION_ID, job->numbering.session);
    infos_add_u32(list, PMIX_UNIV_SIZE, job->universe_size);
    infos_add_u32(list, PMIX_MAX_PROCS, job->universe_size);
    infos_add(list, PMIX_RM_NAME, "Rollcall", PMIX_STRING);
    infos_add(list, PMIX_RM_VERSION, PACKAGE_VERSION, PMIX_STRING);
    infos_add(list, PMIX_SERVER_NSPACE, server.nspace, PMIX_STRING);
    add_rank_number(list, PMIX_SERVER_RANK, server.rank);
    infos_add(list, PMIX_NSPACE, own.nspace, PMIX_STRING);
    infos_add(list, PMIX_JOBID, own.nspace, PMIX_STRING);
    infos_add_u32(list, PMIX_JOB_SIZE, job->map.size);
    infos_add_u32(list, PMIX_JOB_NUM_APPS, (uint32_t) job->program_count);
    add_rank_number(list, PMIX_NPROC_OFFSET, job->numbering.first_global_rank);
    add_origin(list, job);
}

infos_t describe_job(const hosted_job_t *hosted, const char *folder)
{
    const job_t *job = hosted->job;
    int packages = hwloc_get_nbobjs_by_type(site.hwloc, HWLOC_OBJ_PACKAGE);
    description_t description = {.job = job,
                                 .folder = folder,
                                 .leaders = NEW_ARRAY(uint32_t, job->program_count),
                                 .package_ranks = NEW_ARRAY(uint16_t, (size_t) MAX(packages, 1))};
    infos_t list = {0};
    add_job_facts(&list, job);
    bool is_whole = !job_is_lazy(job);
    if (is_whole)
        add_maps(&list, job);
    else
        add_outline(&list, job);
    add_programs(&list, &description);
    for (uint32_t node = 0; node < job->roster.host_count; node++)
        if (is_whole || job->roster.hosts[node] == site.host->self)
            add_node(&list, &description, node);
    if (folder)
        add_local_facts(&list, hosted, folder);
    free(description.leaders);
    free(description.package_ranks);
    return list;
}

void describe_pset(const job_t *job, const char *name, pmix_proc_t **members, size_t *count)
{
    for (uint32_t rank = 0; rank < job->map.size; rank++) {
        const char *own = job->programs[job->map.program[rank]].pset;
        if (own && same_text(own, name))
            *APPEND(*members, *count) = proc_to_pmix((proc_t){job->id, rank});
    }
}
