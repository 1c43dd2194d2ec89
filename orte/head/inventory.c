/* What the hosts have, and how much of it running jobs leave free for an order. */
#include "orte/head/state.h"
#include "orte/odls/environment.h"

void inventory_begin_survey(head_t *head, detail_t detail, const request_t *request)
{
    /* A survey is kept, so under standing daemons no one job may shape it. */
    if (detail == DETAIL_GPUS && !head->plan->dvm_name)
        head->gpu_overrides = rmaps_gpu_overrides(request);
    packer_t message = message_begin(MSG_SURVEY);
    pack_u32(&message, detail);
    pack_u8(&message, head->hosts[DAEMON_HEAD].entry != NULL);
    pack_strv(&message, &head->gpu_overrides);
    strv_t own = env_select(&head->env, launch_host_variables);
    pack_strv(&message, &own);
    strv_clear(&own);
    router_send(head->router, DAEMON_ALL, &message);
    head->surveying = detail;
}

void inventory_take_survey(head_t *head, unpacker_t *in)
{
    survey_report_t report = {0};
    survey_report_merge(in, &report, head->fleet.tree.size);
    size_t first = head->topology_count;
    for (size_t i = 0; i < report.topology_count; i++)
        *APPEND(head->topologies, head->topology_count) =
            topology_from_xml(report.topologies[i].xml);
    for (const surveyed_host_t *surveyed = report.hosts;
         surveyed < report.hosts + report.host_count; surveyed++) {
        host_t *host = &head->hosts[surveyed->daemon];
        for (size_t i = 0; i < report.topology_count; i++)
            if (report.topologies[i].signature == surveyed->signature)
                host->topology = head->topologies[first + i];
        gpus_clear(&host->gpus);
        host->gpus = gpus_unpack(&(unpacker_t){.rest = span_of(surveyed->gpus)});
    }
    survey_report_clear(&report);
    head->detail = head->surveying;
    head->surveying = DETAIL_NONE;
    watch_trigger(head->scheduler);
}

static bool check_lost_hosts(const head_t *head, const request_t *request, problem_t *problem)
{
    bool any_left = false;
    for (size_t i = 0; i < head->plan->pool.hosts.count; i++) {
        const host_t *host = &head->hosts[head->fill_order[i]];
        any_left |= host->state != HOST_LOST;
        for (size_t j = 0; host->state == HOST_LOST && j < request->segment_count; j++)
            if (hosts_find(&request->segments[j].hosts, host->entry->name))
                return fail_with(problem, STATUS_RUNTIME,
                                 "the daemon on %s has been lost; leave that host out, or start "
                                 "the daemons again",
                                 host->entry->name);
    }
    return any_left || fail_with(problem, STATUS_RUNTIME,
                                 "every host's daemon has been lost; start the daemons again");
}

bool inventory_detail_needed(const head_t *head, const request_t *request, detail_t *detail,
                             problem_t *problem)
{
    if (!check_lost_hosts(head, request, problem) || !rmaps_detail(request, detail, problem))
        return false;
    if (head->detail == DETAIL_GPUS && !head->plan->dvm_name &&
        !rmaps_check_gpu_overrides(request, &head->gpu_overrides, problem))
        return false;
    for (size_t i = 0; i < head->plan->pool.hosts.count; i++) {
        const host_t *host = &head->hosts[head->fill_order[i]];
        if (host->entry->slots == 0 && host->cores == 0)
            *detail = MAX(*detail, DETAIL_CPUS);
        if (*detail > DETAIL_NONE && head->detail >= *detail && host->state == HOST_UP &&
            !host->topology)
            return fail_with(
                problem, STATUS_RUNTIME,
                "hwloc cannot read the topology of %s; give its slots, and pass --bind-to none",
                host->entry->name);
    }
    return true;
}

static void mark_busy(map_host_t *host, const head_job_t *job, uint32_t rank)
{
    const map_t *map = &job->job->map;
    if (job->ended[rank])
        return;
    host->busy_slots++;
    hwloc_cpuset_t cpus = job->owns_cpus ? cpuset_from_text(map_cpus(map, rank)) : NULL;
    if (cpus)
        hwloc_bitmap_or(host->busy_cpus, host->busy_cpus, cpus);
    hwloc_bitmap_free(cpus);
    strv_t ids = strv_split(map_gpus(map, rank), ",");
    for (unsigned i = 0; ids.count > 0 && i < host->gpus->count; i++)
        if (strv_contains(&ids, host->gpus->items[i].id))
            hwloc_bitmap_set(host->busy_gpus, i);
    strv_clear(&ids);
}

static bool is_lasting(const head_job_t *job, const order_t *order)
{
    return order_is_spawn(order) && job->session == order->session &&
           (job->number == 1 || job->id == order->spawner.proc.job);
}

static map_host_t view_host(const head_t *head, uint32_t daemon, const order_t *order,
                            rivals_t rivals)
{
    const host_t *host = &head->hosts[daemon];
    map_host_t view = {daemon, host->entry,          host->topology,       &host->gpus,
                       0,      hwloc_bitmap_alloc(), hwloc_bitmap_alloc(), host->cores};
    for (const head_job_t *job = head->jobs; job; job = job->hh.next)
        if (job->hosts[daemon].busy && (rivals == EVERY_JOB || is_lasting(job, order)))
            for (uint32_t i = 0; i < roster_count(&job->job->roster, daemon); i++)
                mark_busy(&view, job, roster_ranks(&job->job->roster, daemon)[i]);
    return view;
}

bool inventory_place(const order_t *order, rivals_t rivals, map_t *map, uint32_t *all_slots,
                     problem_t *problem)
{
    const head_t *head = order->session->head;
    map_host_t *hosts = NEW_ARRAY(map_host_t, head->plan->pool.hosts.count);
    map_pool_t pool = {hosts, 0, head->plan->dvm_name != NULL};
    uint64_t slots = 0;
    for (size_t i = 0; i < head->plan->pool.hosts.count; i++) {
        if (head->hosts[head->fill_order[i]].state == HOST_UP) {
            hosts[pool.count] = view_host(head, head->fill_order[i], order, rivals);
            slots += rmaps_slots(&hosts[pool.count++], order->request.hwthread_cpus);
        }
    }
    *all_slots = (uint32_t) MIN(slots, INT32_MAX);
    bool ok = rmaps_place(&order->request, &pool, map, problem);
    for (size_t i = 0; i < pool.count; i++) {
        hwloc_bitmap_free(hosts[i].busy_cpus);
        hwloc_bitmap_free(hosts[i].busy_gpus);
    }
    free(hosts);
    return ok;
}
