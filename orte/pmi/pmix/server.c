/* Starts libpmix, and translates between its names and ours. */
#include "orte/pmi/pmix/server.h"

#include "opal/util/text.h"
#include "orte/hardware/fabric.h"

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

pmix_status_t status_to_pmix(reply_t status)
{
    static const pmix_status_t codes[] = {[REPLY_OK] = PMIX_SUCCESS,
                                          [REPLY_FAILED] = PMIX_ERROR,
                                          [REPLY_NOT_FOUND] = PMIX_ERR_NOT_FOUND,
                                          [REPLY_DUPLICATE] = PMIX_ERR_DUPLICATE_KEY,
                                          [REPLY_TIMED_OUT] = PMIX_ERR_TIMEOUT};
    return codes[status];
}

const pmix_info_t *info_find(const pmix_info_t *info, size_t count, const char *key)
{
    for (size_t i = 0; i < count; i++)
        if (same_text(info[i].key, key))
            return &info[i];
    return NULL;
}

void infos_add(infos_t *list, const char *key, const void *value, pmix_data_type_t type)
{
    PMIx_Info_load(APPEND(list->items, list->count), key, value, type);
}

void infos_add_u32(infos_t *list, const char *key, uint32_t value)
{
    infos_add(list, key, &value, PMIX_UINT32);
}

void infos_take_text(infos_t *list, const char *key, char *text)
{
    infos_add(list, key, text, PMIX_STRING);
    free(text);
}

void infos_nest(infos_t *list, const char *key, infos_t *inner)
{
    infos_add(list, key, &(pmix_data_array_t){PMIX_INFO, inner->count, inner->items},
              PMIX_DATA_ARRAY);
    infos_clear(inner);
}

void infos_clear(infos_t *list)
{
    for (size_t i = 0; i < list->count; i++)
        PMIX_INFO_DESTRUCT(&list->items[i]);
    free(list->items);
    *list = (infos_t){0};
}

static infos_t server_settings(void)
{
    pmix_proc_t self = proc_to_pmix((proc_t){0, site.host->self});
    infos_t list = {0};
    infos_add(&list, PMIX_SERVER_NSPACE, self.nspace, PMIX_STRING);
    infos_add(&list, PMIX_SERVER_RANK, &self.rank, PMIX_PROC_RANK);
    infos_add(&list, PMIX_HOSTNAME, fleet_name(site.host->fleet, site.host->self), PMIX_STRING);
    infos_add(&list, PMIX_HOSTNAME_KEEP_FQDN, &(bool){true}, PMIX_BOOL);
    infos_add(&list, PMIX_SERVER_TMPDIR, site.folder, PMIX_STRING);
    infos_add(&list, PMIX_SYSTEM_TMPDIR, site.folder, PMIX_STRING);
    return list;
}

/* The table grows from release to release under one soname, and libpmix reads as much of it as it
 * knows. One that is newer than our headers must find NULL there, which means "not offered". */
static pmix_server_module_t *upcalls(void)
{
    static struct {
        pmix_server_module_t known, added_since;
    } table;
    clients_fill_module(&table.known);
    collectives_fill_module(&table.known);
    fetches_fill_module(&table.known);
    requests_fill_module(&table.known);
    return &table.known;
}

static bool start(const pmi_host_t *host, const char *folder, problem_t *problem)
{
    static pmix_topology_t topology = {.source = "hwloc"};
    /* Ranks choose network cards and GPUs by the PCI devices in the topology that they are given.
     */
    site = (pmix_site_t){host, folder, hardware_discover(fabric_is_present()), NULL};
    if (!site.hwloc)
        return fail_with(problem, STATUS_RUNTIME, "hwloc cannot read this host's topology");
    site.topology_xml = hardware_to_xml(site.hwloc);
    topology.topology = site.hwloc;
    infos_t settings = server_settings();
    pmix_info_t *lent = APPEND(settings.items, settings.count); /* loading it would copy it */
    *lent =
        (pmix_info_t){.key = PMIX_TOPOLOGY2, .value = {.type = PMIX_TOPO, .data.topo = &topology}};
    pmix_status_t status = PMIx_server_init(upcalls(), settings.items, settings.count--);
    infos_clear(&settings);
    return status == PMIX_SUCCESS ||
           fail_with(problem, STATUS_RUNTIME, "the PMIx server did not start: %s",
                     PMIx_Error_string(status));
}

static uint16_t own_port(void)
{
    pmix_proc_t self = proc_to_pmix((proc_t){0, site.host->self});
    strv_t env = {0};
    PMIx_server_setup_fork(&self, &env.items);
    uint16_t port = 0;
    for (; env.items && env.items[env.count]; env.count++) {
        const char *entry = env.items[env.count]; /* versions differ in which of these they set */
        if (after_prefix(entry, "PMIX_SERVER_URI") && strchr(entry, ':'))
            port = (uint16_t) strtoul(strrchr(entry, ':') + 1, NULL, 10);
    }
    strv_clear(&env);
    return port;
}

const pmix_module_t rollcall_pmix_module = {
    start, own_port, registry_add, registry_remove, registry_is_removing, fetches_serve};
