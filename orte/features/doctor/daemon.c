/* Checks this host, and the links to its parent. */
#include "opal/sys/blocking.h"
#include "opal/sys/files.h"
#include "orte/daemon/parts.h"
#include "orte/features/doctor/checks.h"
#include "orte/hooks/hooks.h"
#include "orte/odls/mounts.h"
#include "orte/platform/host.h"

#include <errno.h>

#define POLL_SECONDS 0.02
#define FILE_SECONDS 5.0

typedef struct {
    const daemon_parts_t *daemon;
    asking_t asking;
    checks_t checks;
    call_t *call;         /* while the host is being checked */
    mounting_t *mounting; /* while that is being tried, afterwards */
    watch_t *poll;
} health_t;

static void add_transport(health_t *health, route_t best, const opening_t *const *openings)
{
    uint32_t self = health->daemon->self;
    checks_t *checks = &health->checks;
    bool has_complained = false;
    for (route_t route = 0; route < ROUTES; route++) {
        if (openings[route] && openings[route]->warning) {
            checks_add(checks, self, CHECK_TRANSPORT, openings[route]->cure, "%s",
                       openings[route]->warning);
            has_complained = true;
        }
    }
    if (best != ROUTE_RELAY && openings[best])
        checks_add(checks, self, CHECK_TRANSPORT, NULL, "%s on %s", route_name(best),
                   openings[best]->detail);
    else if (health->daemon->fleet->only_relays)
        checks_add(checks, self, CHECK_TRANSPORT, NULL, "the control links, without UCX");
    else if (!has_complained && openings[ROUTE_TCP])
        checks_add(checks, self, CHECK_TRANSPORT,
                   "-v shows UCX's own words; set dataplane = oob to do without",
                   "collectives are relayed, as %s", openings[ROUTE_TCP]->detail);
}

static void add_link(health_t *health, link_state_t link)
{
    uint32_t self = health->daemon->self;
    checks_t *checks = &health->checks;
    if (!link.is_degraded && link.route == ROUTE_RELAY)
        checks_add(checks, self, CHECK_DATA_LINK, NULL,
                   "relayed over the control links, without UCX");
    else if (!link.is_degraded)
        checks_add(checks, self, CHECK_DATA_LINK, NULL, "over %s, UCX gets through",
                   route_name(link.route));
    else if (link.route == ROUTE_TCP)
        checks_add(checks, self, CHECK_DATA_LINK, BLOCKED_RDMA_CURE,
                   "RDMA does not get through, so each job waits for it and then uses TCP");
    else
        checks_add(checks, self, CHECK_DATA_LINK,
                   "open dataplane_ucx_port_range in the firewall, or set dataplane = oob",
                   "UCX does not get through, so each job waits for it and then relays");
}

/* A fleet of one has no data plane. */
static void on_poll(void *context)
{
    health_t *health = context;
    bool is_head = health->daemon->self == DAEMON_HEAD;
    bool has_transport = fleet_may_run_ranks_on(health->daemon->fleet, health->daemon->self) &&
                         health->daemon->fleet->size > 1;
    route_t best = ROUTE_RELAY;
    const opening_t *openings[ROUTES] = {0};
    link_state_t link = {0};
    if ((has_transport && !dataplane_probe_host(health->daemon->plane, &best, openings)) ||
        (!is_head && !dataplane_probe_link(health->daemon->plane,
                                           overlay_parent(health->daemon->overlay), &link))) {
        timer_set(health->poll, POLL_SECONDS);
        return;
    }
    if (has_transport)
        add_transport(health, best, openings);
    if (!is_head)
        add_link(health, link);
    reducer_answer(health->asking, &health->checks);
}

/* A refusal is no problem for the jobs that do not ask for it. */
static void on_mounted(void *context, mounts_t *mounts, const char *failure)
{
    health_t *health = context;
    health->mounting = NULL;
    checks_add(&health->checks, health->daemon->self, CHECK_CACHE, NULL, "%s%s",
               failure ? "has no effect, as " : "allowed", failure ? failure : "");
    timer_set(health->poll, 0);
}

static void on_checked(void *owner, void *data)
{
    health_t *health = owner;
    health->call = NULL;
    checkup_question.merge(&health->checks, &((checked_host_t *) data)->checks);
    char *folder = installed_path(ROLLCALL_PLUGIN_FOLDER);
    if (((checked_host_t *) data)->has_fuse)
        health->mounting = mounting_start(health->daemon->loop,
                                          &(strv_t){.items = (char *[]){folder, NULL}, .count = 1},
                                          on_mounted, health);
    else
        on_mounted(health, NULL, "it needs libfuse 3, when Rollcall is built and on each host");
    free(folder);
}

static void on_stuck(void *owner, const char *path)
{
    health_t *health = owner;
    health->call = NULL;
    checks_add(&health->checks, health->daemon->self, CHECK_FOLDER,
               "jobs that use it will hang; mend its server", "%s does not answer", path);
    timer_set(health->poll, 0);
}

static void release_host(void *data)
{
    checked_host_t *host = data;
    strv_clear(&host->env);
    payload_clear(&checkup_question.question, &host->checkup);
    payload_clear(&checkup_question.answer, &host->checks);
    free(host);
}

static void check_host(health_t *health, const checkup_t *checkup)
{
    static const call_type_t checker = {
        .work = checks_make, .done = on_checked, .release = release_host};
    const daemon_parts_t *daemon = health->daemon;
    const link_t *link = overlay_parent_link(daemon->overlay);
    checked_host_t *host = NEW(checked_host_t);
    *host = (checked_host_t){.self = daemon->self,
                             .uplink = !link                    ? NO_UPLINK
                                       : link_was_dialled(link) ? UPLINK_BY_TCP
                                                                : UPLINK_BY_AGENT,
                             .checkup.asked_at = checkup->asked_at};
    strv_extend(&host->env, platform_environment(daemon->platform)->items);
    replace_text(&host->checkup.folder, checkup->folder);
    replace_text(&host->checkup.program, checkup->program);
    strv_extend(&host->checkup.forwarded, checkup->forwarded.items);
    if ((health->call = call_start(daemon->loop, &checker, host, health)))
        call_limit(health->call, FILE_SECONDS, on_stuck);
    else
        checks_add(&health->checks, daemon->self, CHECK_LIMITS, "raise that limit", "%s",
                   child_error_text(errno));
}

static void forget_question(health_t *health)
{
    call_abandon(health->call);
    health->call = NULL;
    mounting_cancel(health->mounting);
    health->mounting = NULL;
    timer_cancel(health->poll);
    payload_clear(&checkup_question.answer, &health->checks);
}

/* A question that is asked again replaces the earlier one. */
static void respond(void *context, asking_t asking, const void *checkup)
{
    health_t *health = context;
    forget_question(health);
    health->asking = asking;
    if (fleet_may_run_ranks_on(health->daemon->fleet, health->daemon->self))
        check_host(health, checkup);
    if (!health->call)
        timer_set(health->poll, 0);
}

static void *create(daemon_parts_t *daemon)
{
    health_t *health = NEW(health_t);
    *health = (health_t){.daemon = daemon, .poll = watch_timer(daemon->loop, on_poll, health)};
    reducer_respond(daemon->reducer, &checkup_question, respond, health);
    return health;
}

static void destroy(void *state)
{
    health_t *health = state;
    forget_question(health);
    watch_destroy(health->poll);
    free(health);
}

DAEMON_HOOKS(doctor, .create = create, .destroy = destroy)
