/* Requests wait here for the daemons, for a survey of their hardware, and for free slots. */
#include "opal/util/text.h"
#include "orte/head/state.h"
#include "orte/oob/network.h"

/* The ranks of an earlier spawn may have disconnected, and be about to give their slots back. */
#define SPAWN_PATIENCE_SECONDS 5.0

static void order_destroy(order_t *order)
{
    session_t *session = order->session;
    DL_DELETE(session->head->orders, order);
    session->work--;
    session_review_soon(session);
    watch_destroy(order->patience);
    request_clear(&order->request);
    free(order);
}

void orders_cancel(session_t *session)
{
    order_t *order, *next;
    DL_FOREACH_SAFE (session->head->orders, order, next)
        if (order->session == session)
            order_destroy(order);
    watch_trigger(session->head->scheduler);
}

static void refuse_order(order_t *order, const problem_t *problem)
{
    session_t *session = order->session;
    bool is_spawn = order->parent.job != 0;
    if (is_spawn) {
        session_tell(session, "rank %u cannot spawn: %s", order->parent.rank, problem->text);
        head_reply(session->head, order->asker, order->ticket, REPLY_FAILED, NULL);
    }
    order_destroy(order);
    if (!is_spawn)
        session_fail(session, FAILURE_OTHER, problem);
}

static void on_overdue(void *context)
{
    order_t *order = context;
    order->overdue = true;
    watch_trigger(order->session->head->scheduler);
}

/* The request's own host names have not been through ras if it came to standing daemons or from a
 * rank. */
static const char *pool_name(const head_t *head, uint32_t asker, const char *name)
{
    const pool_t *pool = &head->plan->pool;
    if (asker != DAEMON_HEAD && same_text(name, "localhost"))
        return fleet_name(&head->fleet, asker);
    if (!pool->local || hosts_find(&pool->hosts, name))
        return name;
    strv_t own_names = network_own_names();
    bool is_local = network_is_own_name(&own_names, name);
    strv_clear(&own_names);
    return is_local ? pool->local->name : name;
}

static void use_pool_names(const head_t *head, uint32_t asker, request_t *request)
{
    for (segment_t *segment = request->segments;
         segment < request->segments + request->segment_count; segment++) {
        hosts_t renamed = {0};
        for (size_t i = 0; i < segment->hosts.count; i++) {
            host_entry_t entry = *segment->hosts.items[i];
            entry.name = (char *) pool_name(head, asker, entry.name);
            hosts_add(&renamed, &entry);
        }
        hosts_clear(&segment->hosts);
        segment->hosts = renamed;
    }
    for (pin_t *pin = request->pins; pin < request->pins + request->pin_count; pin++)
        replace_text(&pin->host, pool_name(head, asker, pin->host));
}

order_t *order_add(session_t *session, request_t *request, proc_t parent, uint32_t asker)
{
    order_t *order = NEW(order_t);
    *order = (order_t){.session = session,
                       .request = *request,
                       .parent = parent,
                       .asker = asker,
                       .patience = watch_timer(on_overdue, order)};
    *request = (request_t){0};
    use_pool_names(session->head, asker, &order->request);
    DL_APPEND(session->head->orders, order);
    session->work++;
    timer_set(order->patience,
              parent.job ? SPAWN_PATIENCE_SECONDS : session->submission.warn_after);
    watch_trigger(session->head->scheduler);
    return order;
}

static void begin_survey(head_t *head, detail_t detail, const request_t *request)
{
    strv_t overrides = {0}; /* -x outranks each host's own reservation */
    const strv_t *env = &request->segments[0].program.env;
    for (size_t i = 0; i < env->count && !head->plan->dvm_name; i++)
        if (env_entry_matches_any(env->items[i], gpu_variables))
            strv_add(&overrides, env->items[i]);
    packer_t message = message_begin(MSG_SURVEY);
    pack_u32(&message, detail);
    pack_u8(&message, head->hosts[DAEMON_HEAD].entry != NULL);
    pack_strv(&message, &overrides);
    router_send(head->router, DAEMON_ALL, &message);
    strv_clear(&overrides);
    head->surveying = detail;
}

void scheduler_take_survey(head_t *head, unpacker_t *in)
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

static bool detail_needed(const head_t *head, const request_t *request, detail_t *detail,
                          problem_t *problem)
{
    if (!check_lost_hosts(head, request, problem) || !rmaps_detail(request, detail, problem))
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

typedef bool job_filter_fn(const head_job_t *job, const order_t *order);

static bool every_job(const head_job_t *job, const order_t *order)
{
    return true;
}

/* Those whose end the order cannot wait for. */
static bool lasting_job(const head_job_t *job, const order_t *order)
{
    return order->parent.job && job->session == order->session &&
           (job->number == 1 || job->id == order->parent.job);
}

static map_host_t view_host(const head_t *head, uint32_t daemon, const order_t *order,
                            job_filter_fn *counts)
{
    const host_t *host = &head->hosts[daemon];
    map_host_t view = {daemon, host->entry,          host->topology,       &host->gpus,
                       0,      hwloc_bitmap_alloc(), hwloc_bitmap_alloc(), host->cores};
    for (const head_job_t *job = head->jobs; job; job = job->hh.next)
        if (job->hosts[daemon].busy && counts(job, order))
            for (uint32_t i = 0; i < roster_count(&job->job->roster, daemon); i++)
                mark_busy(&view, job, roster_ranks(&job->job->roster, daemon)[i]);
    return view;
}

static bool place(const order_t *order, job_filter_fn *counts, map_t *map, uint32_t *all_slots,
                  problem_t *problem)
{
    const head_t *head = order->session->head;
    map_host_t *hosts = NEW_ARRAY(map_host_t, head->plan->pool.hosts.count);
    map_pool_t pool = {hosts, 0, head->plan->dvm_name != NULL};
    uint64_t slots = 0;
    for (size_t i = 0; i < head->plan->pool.hosts.count; i++) {
        if (head->hosts[head->fill_order[i]].state == HOST_UP) {
            hosts[pool.count] = view_host(head, head->fill_order[i], order, counts);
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

/* A job that takes "all slots" is to get as many as on idle hosts, however long it must wait. */
static bool vet(order_t *order, problem_t *problem)
{
    map_t map;
    if (order->vetted || !order->session->head->jobs)
        return true;
    if (!place(order, lasting_job, &map, &(uint32_t){0}, problem))
        return false;
    for (size_t i = 0; i < order->request.segment_count; i++)
        order->request.segments[i].count = 0;
    for (uint32_t rank = 0; rank < map.size; rank++)
        order->request.segments[map.program[rank]].count++;
    map_clear(&map);
    return order->vetted = true;
}

static void show_map(const order_t *order, const map_t *map)
{
    const session_t *session = order->session;
    const fleet_t *fleet = &session->head->fleet;
    char **names = NEW_ARRAY(char *, fleet->tree.size);
    for (uint32_t daemon = 0; daemon < fleet->tree.size; daemon++)
        names[daemon] = fleet->hosts[daemon].name;
    draft_t draft;
    if (session->submission.show_map == SHOW_JSON)
        map_print_json(draft_open(&draft), map, names);
    else
        map_print_table(draft_open(&draft), map, names, &order->request);
    console_print(session->console, STREAM_STDOUT, draft_close(&draft));
    free(draft.text);
    free(names);
}

static void carry_out(order_t *order, map_t *map, uint32_t all_slots)
{
    const submission_t *submission = &order->session->submission;
    uint32_t reader = submission->options.stdin_rank;
    if (!order->parent.job && reader < RANK_NONE && reader >= map->size) {
        problem_t problem;
        problem_set(&problem, STATUS_REFUSED, "--stdin names rank %u, but the ranks are 0-%u",
                    reader, map->size - 1);
        refuse_order(order, &problem);
    } else {
        if (submission->show_map != SHOW_NOTHING)
            show_map(order, map);
        uint32_t universe = submission->universe_size ? submission->universe_size : all_slots;
        if (!submission->dry_run)
            job_launch(order, map, MAX(universe, map->size));
        order_destroy(order);
    }
    map_clear(map);
}

/* False if the order has to wait for slots. */
static bool attempt(order_t *order, bool is_its_turn)
{
    problem_t problem;
    map_t map;
    uint32_t all_slots;
    bool is_spawn = order->parent.job != 0,
         may_run = is_spawn || is_its_turn || order->session->submission.dry_run;
    bool is_possible = vet(order, &problem);
    if (is_possible && may_run &&
        place(order, order->session->submission.dry_run ? lasting_job : every_job, &map, &all_slots,
              &problem)) {
        carry_out(order, &map, all_slots);
        return true;
    }
    if (!is_possible || (may_run && !order->session->head->jobs) || (is_spawn && order->overdue)) {
        refuse_order(order, &problem);
        return true;
    }
    if (order->overdue && order->session->submission.warn_after > 0)
        session_tell(order->session,
                     "waiting for other jobs to free their slots; `rollcall ps` shows them");
    order->overdue = false;
    return is_spawn;
}

void schedule(void *context)
{
    head_t *head = context;
    bool is_its_turn = true;
    order_t *order, *next;
    DL_FOREACH_SAFE (head->orders, order, next) {
        problem_t problem;
        detail_t detail = DETAIL_NONE;
        if (head->coming > 0 || head->surveying != DETAIL_NONE)
            return;
        if (!order->vetted && !detail_needed(head, &order->request, &detail, &problem))
            refuse_order(order, &problem);
        else if (detail > head->detail)
            begin_survey(head, detail, &order->request);
        else
            is_its_turn &= attempt(order, is_its_turn);
    }
}
