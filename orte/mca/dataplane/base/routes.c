#include "orte/mca/dataplane/base/routes.h"

#include "opal/util/log.h"

typedef struct {
    routes_t *all;
    route_t route;
    watch_t *deadline; /* NULL until it has been asked for */
    const opening_t *opening;
} end_t;

struct routes {
    const transport_module_t *module;
    const transport_host_t *host;
    double patience;
    route_change_fn *changed;
    void *context;
    opening_t not_loaded;
    end_t ends[ROUTE_RELAY];
};

routes_t *routes_create(const transport_choice_t *choice, const char *why_not_loaded,
                        const transport_host_t *host, double patience, route_change_fn *changed,
                        void *context)
{
    routes_t *routes = NEW(routes_t);
    *routes = (routes_t){.module = choice->module,
                         .host = host,
                         .patience = patience,
                         .changed = changed,
                         .context = context,
                         .not_loaded.detail = why_not_loaded};
    for (route_t route = 0; route < ROUTE_RELAY; route++)
        routes->ends[route] = (end_t){
            .all = routes, .route = route, .opening = choice->module ? NULL : &routes->not_loaded};
    return routes;
}

void routes_destroy(routes_t *routes)
{
    for (route_t route = 0; routes && route < ROUTE_RELAY; route++)
        watch_destroy(routes->ends[route].deadline);
    free(routes);
}

void routes_note_opened(routes_t *routes, route_t route, const opening_t *opening)
{
    log_verbose("%s %s %s", route_name(route),
                opening->address.size ? "is open on" : "is not used:", opening->detail);
    end_t *end = &routes->ends[route];
    bool has_recovered = end->opening && opening->address.size > 0;
    timer_cancel(end->deadline);
    end->opening = opening;
    routes->changed(routes->context, has_recovered);
}

static void on_deadline(void *context)
{
    static const opening_t stuck[] = {
        [ROUTE_RDMA] = {.detail = "UCX is stuck opening the device",
                        "RDMA is not used, as UCX is stuck opening the device",
                        "check it with ibv_devinfo and dmesg, or set dataplane_ucx_tcp to keep "
                        "off it"},
        [ROUTE_TCP] = {.detail = "UCX is stuck opening it",
                       "collectives are relayed, as UCX is stuck in its start-up",
                       "-v shows UCX's own words; set dataplane = oob to do without"}};
    const end_t *end = context;
    routes_note_opened(end->all, end->route, &stuck[end->route]);
}

const opening_t *routes_get(routes_t *routes, route_t route)
{
    end_t *end = &routes->ends[route];
    if (!end->opening && !end->deadline) {
        end->deadline = watch_timer(routes->host->loop, on_deadline, end);
        timer_set(end->deadline, routes->patience);
        routes->module->open(routes->host, route);
    }
    return end->opening;
}

route_t routes_best(routes_t *routes)
{
    route_t route = 0;
    for (const opening_t *opening;
         route < ROUTE_RELAY && (opening = routes_get(routes, route)) && !opening->address.size;)
        route++;
    return route;
}

const opening_t *routes_peek(const routes_t *routes, route_t route)
{
    return routes->ends[route].opening;
}
