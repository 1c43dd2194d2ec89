#include "orte/features/stacks/time_limit.h"

#include "opal/util/text.h"
#include "orte/features/stacks/groups.h"

/* The stacks are taken so long before the limit. */
#define LEAD_SECONDS 15.0
/* A limit may be changed, so the scheduler is asked again when it is near, and at least so often.
 */
#define REVIEW_SECONDS 600.0
#define RETRY_SECONDS 30.0

typedef struct {
    const head_parts_t *head;
    const owner_t *owner;
    state_query_t *query;
    bool has_taken; /* for the present limit */
} time_limit_t;

static void on_stacks(void *context, void *stacks)
{
    const time_limit_t *limit = context;
    const owner_t *owner = limit->owner;
    FOR_EACH_RUNNING (job, limit->head->jobs, owner) {
        stacks_t groups = groups_make(stacks, job);
        groups_report(job, &groups,
                      phrase_of("%s's time limit is near, and this is where the ranks are",
                                platform_scheduler(limit->head->platform)->title)
                          .text);
        groups_clear(&groups);
    }
}

static void on_allocation(void *context, allocation_state_t allocation)
{
    time_limit_t *limit = context;
    bool is_running = allocation.state == ALLOCATION_RUNNING,
         is_near =
             is_running && allocation.has_time_limit && allocation.seconds_left <= LEAD_SECONDS;
    if (is_near && !limit->has_taken)
        reducer_ask(limit->head->reducer, &stacks_question,
                    &(stacks_wanted_t){.session = limit->owner->session, .is_gentle = true},
                    LEAD_SECONDS, on_stacks, limit);
    limit->has_taken = is_running ? is_near : limit->has_taken;
    state_query_request(limit->query,
                        !is_running || is_near ? RETRY_SECONDS
                        : allocation.has_time_limit
                            ? MIN(allocation.seconds_left - LEAD_SECONDS, REVIEW_SECONDS)
                            : REVIEW_SECONDS);
}

void *time_limit_create(const head_parts_t *head, const owner_t *owner)
{
    const scheduler_t *scheduler = platform_scheduler(head->platform);
    if (!scheduler || !scheduler->ask_state ||
        !features_find(&owner->submission->features, &stacks_feature))
        return NULL;
    time_limit_t *limit = NEW(time_limit_t);
    *limit =
        (time_limit_t){.head = head,
                       .owner = owner,
                       .query = state_query_create(head->loop, scheduler, on_allocation, limit)};
    state_query_request(limit->query, 0);
    return limit;
}

void time_limit_destroy(void *state)
{
    time_limit_t *limit = state;
    reducer_cancel(limit->head->reducer, limit);
    state_query_destroy(limit->query);
    free(limit);
}
