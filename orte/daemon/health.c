#include "orte/daemon/health.h"

#define POLL_SECONDS 0.02

struct health {
    platform_t *platform;
    overlay_t *overlay;
    dataplane_t *plane;
    reducer_t *reducer;
    uint32_t question;
    answer_t answer;
    watch_t *poll;
};

static void add_route(health_t *health, route_t route)
{
    uint32_t self = overlay_self(health->overlay);
    answer_t *answer = &health->answer;
    if (route == ROUTE_DIRECT)
        answer_add_check(answer, self, CHECK_DATA_LINK, NULL, "UCX gets through");
    else if (overlay_fleet(health->overlay)->settings.only_relays)
        answer_add_check(answer, self, CHECK_DATA_LINK, NULL,
                         "relayed over the control links, without UCX");
    else if (route == ROUTE_BLOCKED)
        answer_add_check(answer, self, CHECK_DATA_LINK,
                         "open dataplane_ucx_port_range in the firewall, or set dataplane = oob",
                         "UCX does not get through, so each job waits for it and then relays");
    else
        answer_add_check(answer, self, CHECK_DATA_LINK,
                         "-v shows UCX's own words; set dataplane = oob to do without",
                         "UCX cannot be opened, so collectives are relayed");
}

static void on_poll(void *context)
{
    health_t *health = context;
    if (overlay_self(health->overlay) != DAEMON_HEAD) {
        route_t route = dataplane_probe(health->plane, overlay_parent(health->overlay));
        if (route == ROUTE_UNSETTLED) {
            timer_set(health->poll, POLL_SECONDS);
            return;
        }
        add_route(health, route);
    }
    reducer_contribute(health->reducer, health->question, &health->answer);
}

void health_answer(health_t *health, uint32_t id, const question_t *question)
{
    health->question = id;
    answer_clear(&health->answer);
    if (overlay_self(health->overlay) != DAEMON_HEAD || question->head_has_ranks)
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
