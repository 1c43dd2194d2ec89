#include "orte/mca/ras/base/scheduler.h"

#include <sys/param.h>

#include "opal/mca/components.h"
#include "opal/util/text.h"
#include "orte/mca/ras/base/ras.h"

struct state_query {
    loop_t *loop;
    const scheduler_t *scheduler;
    allocation_state_fn *answer;
    void *context;
    watch_t *timer;
    double due; /* of the next question */
    bool asking;
};

static const scheduler_t *scheduler_of(component_t *component)
{
    const ras_module_t *module = component && same_text(component->descriptor.framework, "ras")
                                     ? component_load(component, &(problem_t){0})
                                     : NULL;
    return module ? module->scheduler : NULL;
}

/* NULL also if none of its variables is set. */
static const scheduler_t *scheduler_in_use(component_t *component)
{
    return same_text(component->descriptor.framework, "ras") && component_applies(component)
               ? scheduler_of(component)
               : NULL;
}

/* A daemon reads only the components that it expects to need, and some commands read none. */
static void find_components(void)
{
    for (const component_t *component = components_first(); component; component = component->next)
        if (same_text(component->descriptor.framework, "ras"))
            return;
    components_scan("mca_ras_*.so");
}

const scheduler_t *scheduler_named(const char *name)
{
    if (name)
        find_components();
    return name ? scheduler_of(component_find("ras", name, &(problem_t){0})) : NULL;
}

/* Of several, the one whose allocation is read. */
const char *scheduler_around_us(void)
{
    find_components();
    const rollcall_descriptor_t *best = NULL;
    for (component_t *component = components_first(); component; component = component->next) {
        const scheduler_t *scheduler = scheduler_in_use(component);
        if (scheduler && scheduler->job_id() &&
            (!best || component->descriptor.priority > best->priority))
            best = &component->descriptor;
    }
    return best ? best->name : NULL;
}

bool scheduler_has_sent(const scheduler_t *scheduler, signal_t signal)
{
    return scheduler && scheduler->has_sent && scheduler->has_sent(signal);
}

bool schedulers_describe_job(const char *entry)
{
    for (component_t *component = components_first(); component; component = component->next) {
        const scheduler_t *scheduler = scheduler_in_use(component);
        if (scheduler && scheduler->describes_job && scheduler->describes_job(entry))
            return true;
    }
    return false;
}

bool schedulers_describe_host(const char *entry)
{
    for (component_t *component = components_first(); component; component = component->next) {
        const scheduler_t *scheduler = scheduler_in_use(component);
        if (scheduler && scheduler->describes_host(entry))
            return true;
    }
    return false;
}

const scheduler_t *schedulers_list_jobs(const char *id, strv_t *argv)
{
    for (component_t *component = components_first(); component; component = component->next) {
        const scheduler_t *scheduler = scheduler_of(component);
        if (scheduler && scheduler->list_jobs && scheduler->list_jobs(id, argv))
            return scheduler;
    }
    return NULL;
}

static void on_state(void *context, allocation_state_t state)
{
    state_query_t *query = context;
    query->asking = false;
    if (!query->answer)
        free(query);
    else if (query->due > 0) /* a later caller needs a fresher answer */
        timer_set(query->timer, MAX(query->due - loop_now(query->loop), 0));
    else
        query->answer(query->context, state);
}

static void ask(void *context)
{
    state_query_t *query = context;
    query->due = 0;
    query->asking = true;
    query->scheduler->ask_state(query->scheduler, on_state, query);
}

state_query_t *state_query_create(loop_t *loop, const scheduler_t *scheduler,
                                  allocation_state_fn *answer, void *context)
{
    if (!scheduler->ask_state)
        return NULL;
    state_query_t *query = NEW(state_query_t);
    *query = (state_query_t){.loop = loop,
                             .scheduler = scheduler,
                             .answer = answer,
                             .context = context,
                             .timer = watch_timer(loop, ask, query)};
    return query;
}

void state_query_destroy(state_query_t *query)
{
    if (!query)
        return;
    watch_destroy(query->timer);
    query->answer = NULL;
    if (!query->asking)
        free(query);
}

void state_query_request(state_query_t *query, double delay)
{
    query->due = MAX(query->due, loop_now(query->loop) + delay);
    if (!query->asking)
        timer_set(query->timer, MAX(query->due - loop_now(query->loop), 0));
}

bool state_query_is_pending(const state_query_t *query)
{
    return query && (query->asking || query->due > 0);
}
