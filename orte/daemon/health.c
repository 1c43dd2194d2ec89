#include "orte/daemon/health.h"

#define POLL_SECONDS 0.02

struct health {
    platform_t *platform;
    overlay_t *overlay;
    dataplane_t *plane;
    reducer_t *reducer;
    uint32_t question;
    bool has_ranks; /* or would, in a job */
    answer_t answer;
    watch_t *poll;
};

static void add_transport(health_t *health, route_t best, const opening_t *const *openings)
{
    uint32_t self = overlay_self(health->overlay);
    answer_t *answer = &health->answer;
    bool has_complained = false;
    for (route_t route = 0; route < ROUTES; route++) {
        if (openings[route] && openings[route]->complaint) {
            answer_add_check(answer, self, CHECK_TRANSPORT, openings[route]->cure, "%s",
                             openings[route]->complaint);
            has_complained = true;
        }
    }
    if (best != ROUTE_RELAY && openings[best])
        answer_add_check(answer, self, CHECK_TRANSPORT, NULL, "%s on %s", route_name(best),
                         openings[best]->detail);
    else if (overlay_fleet(health->overlay)->settings.only_relays)
        answer_add_check(answer, self, CHECK_TRANSPORT, NULL, "the control links, without UCX");
    else if (!has_complained && openings[ROUTE_TCP])
        answer_add_check(answer, self, CHECK_TRANSPORT,
                         "-v shows UCX's own words; set dataplane = oob to do without",
                         "collectives are relayed, as %s", openings[ROUTE_TCP]->detail);
}

static void add_link(health_t *health, link_state_t link)
{
    uint32_t self = overlay_self(health->overlay);
    answer_t *answer = &health->answer;
    if (!link.is_degraded && link.route == ROUTE_RELAY)
        answer_add_check(answer, self, CHECK_DATA_LINK, NULL,
                         "relayed over the control links, without UCX");
    else if (!link.is_degraded)
        answer_add_check(answer, self, CHECK_DATA_LINK, NULL, "over %s, UCX gets through",
                         route_name(link.route));
    else if (link.route == ROUTE_TCP)
        answer_add_check(answer, self, CHECK_DATA_LINK, BLOCKED_RDMA_CURE,
                         "RDMA does not get through, so each job waits for it and then uses TCP");
    else
        answer_add_check(answer, self, CHECK_DATA_LINK,
                         "open dataplane_ucx_port_range in the firewall, or set dataplane = oob",
                         "UCX does not get through, so each job waits for it and then relays");
}

/* A fleet of one has no data plane. */
static void on_poll(void *context)
{
    health_t *health = context;
    bool is_head = overlay_self(health->overlay) == DAEMON_HEAD;
    bool has_transport = health->has_ranks && overlay_fleet(health->overlay)->size > 1;
    route_t best = ROUTE_RELAY;
    const opening_t *openings[ROUTES] = {0};
    link_state_t link = {0};
    if ((has_transport && !dataplane_probe_host(health->plane, &best, openings)) ||
        (!is_head &&
         !dataplane_probe_link(health->plane, overlay_parent(health->overlay), &link))) {
        timer_set(health->poll, POLL_SECONDS);
        return;
    }
    if (has_transport)
        add_transport(health, best, openings);
    if (!is_head)
        add_link(health, link);
    reducer_contribute(health->reducer, health->question, &health->answer);
}

void health_answer(health_t *health, uint32_t id, const question_t *question)
{
    health->question = id;
    answer_clear(&health->answer);
    health->has_ranks = overlay_self(health->overlay) != DAEMON_HEAD || question->head_has_ranks;
    if (health->has_ranks)
        platform_check_host(health->platform, question, &health->answer);
    timer_set(health->poll, 0);
}

health_t *health_create(platform_t *platform, overlay_t *overlay, dataplane_t *plane,
                        reducer_t *reducer)
{
    health_t *health = NEW(health_t);
    *health = (health_t){platform, overlay, plane, reducer,
                         .poll = watch_timer(overlay_loop(overlay), on_poll, health)};
    return health;
}

void health_destroy(health_t *health)
{
    watch_destroy(health->poll);
    answer_clear(&health->answer);
    free(health);
}
