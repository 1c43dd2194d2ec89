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
    bool is_spawn = order_is_spawn(order);
    if (is_spawn)
        spawn_refuse(session, &order->spawner, problem);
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
static const char *pool_name(void *context, const char *name)
{
    const order_t *order = context;
    const head_t *head = order->session->head;
    const pool_t *pool = &head->plan->pool;
    if (order->spawner.daemon != DAEMON_HEAD && same_text(name, "localhost"))
        return fleet_name(&head->fleet, order->spawner.daemon);
    if (!pool->local || hosts_find(&pool->hosts, name))
        return name;
    strv_t own_names = network_own_names();
    bool is_local = network_is_own_name(&own_names, name);
    strv_clear(&own_names);
    return is_local ? pool->local->name : name;
}

static void use_pool_names(order_t *order)
{
    request_t *request = &order->request;
    for (size_t i = 0; i < request->segment_count; i++)
        hosts_rename(&request->segments[i].hosts, pool_name, order);
    for (pin_t *pin = request->pins; pin < request->pins + request->pin_count; pin++)
        replace_text(&pin->host, pool_name(order, pin->host));
}

static void warn_of_late_gpu_list(const order_t *order)
{
    strv_t overrides = rmaps_gpu_overrides(&order->request);
    for (size_t i = 0; i < overrides.count; i++)
        session_tell(order->session,
                     "-x %s has no effect on ranks that ask standing daemons for GPUs; they are "
                     "given those that are free",
                     overrides.items[i]);
    strv_clear(&overrides);
}

void order_add(session_t *session, request_t *request, spawner_t spawner)
{
    order_t *order = NEW(order_t);
    *order = (order_t){.session = session,
                       .request = *request,
                       .spawner = spawner,
                       .patience = watch_timer(on_overdue, order)};
    *request = (request_t){0};
    use_pool_names(order);
    if (session->head->plan->dvm_name)
        warn_of_late_gpu_list(order);
    DL_APPEND(session->head->orders, order);
    session->work++;
    timer_set(order->patience,
              order_is_spawn(order) ? SPAWN_PATIENCE_SECONDS : session->submission.warn_after);
    watch_trigger(session->head->scheduler);
}

/* A job that takes "all slots" is to get as many as on idle hosts, however long it must wait. */
static bool vet(order_t *order, problem_t *problem)
{
    map_t map;
    if (order->vetted || !order->session->head->jobs)
        return true;
    if (!inventory_place(order, LASTING_JOBS, &map, &(uint32_t){0}, problem))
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
    if (!order_is_spawn(order) && reader < RANK_NONE && reader >= map->size) {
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
    bool is_spawn = order_is_spawn(order),
         may_run = is_spawn || is_its_turn || order->session->submission.dry_run;
    bool is_possible = vet(order, &problem);
    if (is_possible && may_run &&
        inventory_place(order, order->session->submission.dry_run ? LASTING_JOBS : EVERY_JOB, &map,
                        &all_slots, &problem)) {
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
        if (!order->vetted && !inventory_detail_needed(head, &order->request, &detail, &problem))
            refuse_order(order, &problem);
        else if (detail > head->detail)
            inventory_begin_survey(head, detail, &order->request);
        else
            is_its_turn &= attempt(order, is_its_turn);
    }
}
