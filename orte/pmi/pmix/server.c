/* Starts libpmix, and gives it its clients. */
#include "opal/sys/children.h"
#include "opal/util/text.h"
#include "orte/hardware/fabric.h"
#include "orte/pmi/compat/credentials.h"
#include "orte/pmi/compat/events.h"
#include "orte/pmi/compat/sockets.h"
#include "orte/pmi/compat/threads.h"
#include "orte/pmi/pmix/commits.h"
#include "orte/pmi/pmix/exchange.h"
#include "orte/pmi/pmix/module.h"
#include "orte/pmi/pmix/upcalls.h"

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
    names_fill_module(&table.known);
    events_fill_module(&table.known);
    queries_fill_module(&table.known);
    spawn_fill_module(&table.known);
    return &table.known;
}

static bool refuse_library(problem_t *problem)
{
    return fail_with(
        problem, STATUS_RUNTIME,
        "cannot keep libpmix (%s) from opening a port to all local users, as its calls of listen "
        "and accept cannot be redirected; use a shared libpmix from 4.2 to 6.1",
        PMIx_Get_version());
}

static bool start(const pmi_host_t *host, const char *folder, const char *stores,
                  problem_t *problem)
{
    static pmix_topology_t topology = {.source = "hwloc"};
    if (!sockets_intercept())
        return refuse_library(problem);
    /* Ranks choose network cards and GPUs by the PCI devices in the topology that they are given.
     */
    site = (pmix_site_t){.host = host,
                         .folder = folder,
                         .hwloc = hardware_discover(fabric_is_present()),
                         .topology_xml = NULL};
    if (!site.hwloc)
        return fail_with(problem, STATUS_RUNTIME, "hwloc cannot read this host's topology");
    site.topology_xml = hardware_to_xml(site.hwloc);
    topology.topology = site.hwloc;
    setenv("PMIX_MCA_gds", stores, true);
    setenv("PMIX_MCA_psec", "native,none", true);
    infos_t settings = server_settings();
    /* A rank that dies may hold the lock of a shared store, which must not block our loop. */
    if (same_text(stores, "hash") && events_share_loop(host->loop))
        infos_add(&settings, PMIX_EXTERNAL_PROGRESS, &(bool){true}, PMIX_BOOL);
    pmix_info_t *lent = APPEND(settings.items, settings.count); /* loading it would copy it */
    *lent =
        (pmix_info_t){.key = PMIX_TOPOLOGY2, .value = {.type = PMIX_TOPO, .data.topo = &topology}};
    credentials_translate();
    threads_watch();
    events_run_at_once(true);
    pmix_status_t status = PMIx_server_init(upcalls(), settings.items, settings.count--);
    events_run_at_once(false);
    infos_clear(&settings);
    if (status != PMIX_SUCCESS || threads_error)
        return fail_with(problem, STATUS_RUNTIME, "the PMIx server did not start: %s",
                         threads_error ? child_error_text(threads_error)
                                       : PMIx_Error_string(status));
    return sockets_are_intercepted() || refuse_library(problem);
}

static void take_client(int fd, const pmix_client_t *client)
{
    registry_note_client(client);
    sockets_pass(fd);
}

static void remove_job(uint32_t id)
{
    exchange_forget_job(id);
    registry_remove(id);
}

const pmix_module_t rollcall_pmix_module = {.start = start,
                                            .take_client = take_client,
                                            .add_job = registry_add,
                                            .remove_job = remove_job,
                                            .is_removing = registry_is_removing,
                                            .serve = commits_serve,
                                            .describe_store = registry_describe_store,
                                            .deliver = events_deliver};
