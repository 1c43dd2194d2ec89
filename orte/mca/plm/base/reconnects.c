#include "orte/mca/plm/base/reconnects.h"

#include "opal/util/containers.h"
#include "opal/util/log.h"
#include "opal/util/text.h"
#include "orte/mca/plm/base/agent.h"
#include "orte/mca/plm/base/bootstrap.h"

/* A login may take several ticks, and a login that began in an outage may never end. So a new one
 * starts at each tick beside the earlier ones, up to this many for a daemon. */
enum { MOST_TRYING = 4 };

typedef struct attempt {
    reconnects_t *all;
    uint32_t daemon;
    agent_t *agent;
    bool carries_link;
    struct attempt *prev, *next;
} attempt_t;

struct reconnects {
    loop_t *loop;
    const fleet_t *fleet;
    uint32_t self;
    const strv_t *env;
    const launcher_handlers_t *handlers;
    void *context;
    attempt_t *attempts; /* the newest first */
};

static void on_said(void *context, const char *line)
{
    const attempt_t *attempt = context;
    const reconnects_t *all = attempt->all;
    if (same_text(line, DAEMON_GONE))
        all->handlers->news(all->context, attempt->daemon, true, line);
    else
        log_verbose("%s: %s", fleet_name(all->fleet, attempt->daemon), line);
}

static void on_offers_link(void *context, link_t *link)
{
    attempt_t *attempt = context;
    if (agent_is_stopping(attempt->agent)) {
        link_destroy(link);
        return;
    }
    for (attempt_t *other = attempt->all->attempts; other; other = other->next)
        if (other->daemon == attempt->daemon)
            other->carries_link = other == attempt;
    attempt->all->handlers->reconnected(attempt->all->context, attempt->daemon, link);
}

static void attempt_destroy(attempt_t *attempt)
{
    DL_DELETE(attempt->all->attempts, attempt);
    agent_destroy(attempt->agent);
    free(attempt);
}

static void on_exited(void *context, int wait_status)
{
    const reconnects_t *all = ((attempt_t *) context)->all;
    attempt_destroy(context);
    all->handlers->agent_exited(all->context);
}

/* Ends the second oldest login. The oldest is spared, in case logins are only slow. */
static void make_room(const reconnects_t *all, uint32_t daemon)
{
    const attempt_t *oldest = NULL, *second = NULL;
    size_t count = 0;
    for (const attempt_t *attempt = all->attempts; attempt; attempt = attempt->next) {
        if (attempt->daemon == daemon && !attempt->carries_link &&
            !agent_is_stopping(attempt->agent)) {
            second = oldest;
            oldest = attempt;
            count++;
        }
    }
    if (second && count >= MOST_TRYING)
        agent_stop(second->agent, 1);
}

void reconnects_stop(reconnects_t *all, uint32_t daemon, bool with_links)
{
    for (const attempt_t *attempt = all->attempts; attempt; attempt = attempt->next)
        if ((daemon == DAEMON_ALL || daemon == attempt->daemon) &&
            (with_links || !attempt->carries_link))
            agent_stop(attempt->agent, 1);
}

void reconnects_run(reconnects_t *all, uint32_t daemon, const strv_t *argv)
{
    static const agent_handlers_t handlers = {
        .said = on_said, .offers_link = on_offers_link, .exited = on_exited};
    make_room(all, daemon);
    attempt_t *attempt = xmemdup(&(attempt_t){.all = all, .daemon = daemon}, sizeof *attempt);
    if (!(attempt->agent =
              agent_start(all->loop, argv, all->env, &handlers, attempt, &(problem_t){0}))) {
        free(attempt);
        return;
    }
    DL_PREPEND(all->attempts, attempt);
    frame_t bootstrap = message_encode(&(message_t){
        .type = MSG_BOOTSTRAP,
        .source = all->self,
        .bootstrap = {
            .first = daemon, .running = all->fleet->id, .parent_key = handshake_own_key()}});
    agent_send(attempt->agent, bootstrap);
    frame_unref(bootstrap);
}

bool reconnects_have_agents(const reconnects_t *all)
{
    return all->attempts != NULL;
}

reconnects_t *reconnects_create(loop_t *loop, const fleet_t *fleet, uint32_t self,
                                const strv_t *env, const launcher_handlers_t *handlers,
                                void *context)
{
    return xmemdup(&(reconnects_t){.loop = loop,
                                   .fleet = fleet,
                                   .self = self,
                                   .env = env,
                                   .handlers = handlers,
                                   .context = context},
                   sizeof(reconnects_t));
}

void reconnects_destroy(reconnects_t *all)
{
    attempt_t *attempt, *next;
    DL_FOREACH_SAFE (all->attempts, attempt, next)
        attempt_destroy(attempt);
    free(all);
}
