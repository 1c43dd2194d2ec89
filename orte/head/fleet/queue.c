/* Places queued jobs, oldest first. A later mpirun's job takes no slots that an earlier one is
 * waiting or preparing for, unless that is stuck on a file; spawns and dry runs do not wait their
 * turn. No job waits for slots that cannot come: `vet` refuses a job that would not fit even after
 * the other jobs have ended, and every job is vetted again when a host is lost. A spawn is refused
 * after SPAWN_PATIENCE_SECONDS without room, as its parent holds slots while it waits. */
#include "orte/head/fleet/queue.h"
#include "orte/job/soft.h"

#include <math.h>

/* The ranks of an earlier spawn may have disconnected, and be about to give their slots back. */
#define SPAWN_PATIENCE_SECONDS 5.0

typedef struct entry {
    queued_job_t queued; /* first, so that queue_next can cast its address */
    queue_t *queue;
    const queue_handlers_t *handlers;
    void *context;
    bool is_vetted; /* the job would fit if the hosts were idle */
    bool is_overdue;
    watch_t *patience, *delay;
    struct entry *prev, *next;
} entry_t;

#define SECOND_LOOK_SECONDS 1.0

struct queue {
    loop_t *loop;
    inventory_t *inventory;
    const jobs_t *jobs;
    bool is_open;
    entry_t *entries;
    watch_t *scheduler, *second_look;
};

static void entry_destroy(entry_t *entry)
{
    watch_destroy(entry->patience);
    watch_destroy(entry->delay);
    job_spec_clear(&entry->queued.spec);
    free(entry);
}

/* Whether the queued job is a spawn that cannot wait for `job` to end: `job` is its parent, or the
 * same mpirun's first job. */
static bool is_lasting(const void *context, const running_job_t *job)
{
    const queued_job_t *queued = context;
    return queued_job_is_spawn(queued) && job->owner == queued->owner &&
           (job->number == 1 || job->description->id == queued->spawner.proc.job);
}

static bool is_idle(const queue_t *queue)
{
    return !jobs_next(queue->jobs, NULL, NULL) && !inventory_has_reservations(queue->inventory);
}

/* A job that takes "all slots" is to get as many as on idle hosts, however long it must wait. */
static bool vet(entry_t *entry, problem_t *problem)
{
    job_spec_t *spec = &entry->queued.spec;
    placement_t idle;
    if (entry->is_vetted || is_idle(entry->queue))
        return true;
    if (!inventory_place(entry->queue->inventory, spec, is_lasting, &entry->queued, &idle, problem))
        return false;
    job_spec_fix_counts(spec, &idle.map);
    map_clear(&idle.map);
    return entry->is_vetted = true;
}

static bool fits_now(const entry_t *entry)
{
    placement_t placement = {0};
    bool fits = inventory_place(entry->queue->inventory, &entry->queued.spec, NULL, NULL,
                                &placement, &(problem_t){0});
    map_clear(&placement.map);
    return fits;
}

/* Gives a segment the largest of its soft counts that fits, or else the smallest. */
static void settle_count(const entry_t *entry, segment_t *segment)
{
    uint32_t best = 0, smallest = segment->count;
    for (uint32_t low = 1, high = segment->count; low <= high;) {
        uint32_t middle = high - (high - low) / 2;
        segment->count = soft_round_down(segment->soft, middle);
        if (segment->count == 0 || fits_now(entry)) {
            best = segment->count;
            low = middle + 1;
        } else {
            smallest = segment->count;
            high = segment->count - 1;
        }
    }
    segment->count = best ? best : smallest;
}

/* Shrinks the last segments first, so that the first segments keep the most ranks. */
static void settle_counts(entry_t *entry)
{
    job_spec_t *spec = &entry->queued.spec;
    for (size_t i = spec->segment_count; i-- > 0;) {
        if (spec->segments[i].soft)
            settle_count(entry, &spec->segments[i]);
        replace_text(&spec->segments[i].soft, NULL);
    }
}

typedef enum { PLACED, REFUSED, WAITS, PREPARES } attempt_t;

static attempt_t attempt(entry_t *entry, bool is_its_turn, placement_t *placement,
                         problem_t *problem)
{
    const queue_t *queue = entry->queue;
    const queued_job_t *queued = &entry->queued;
    if (queued->does_without_lost_hosts)
        inventory_drop_lost_hosts(queue->inventory, &entry->queued.spec);
    readiness_t readiness = entry->is_vetted ? HOSTS_KNOWN
                                             : inventory_prepare(queue->inventory, &queued->spec,
                                                                 queue->scheduler, problem);
    if (readiness != HOSTS_KNOWN)
        return readiness == HOSTS_UNFIT ? REFUSED : WAITS;
    settle_counts(entry);
    if (!vet(entry, problem))
        return REFUSED;
    bool is_dry = queued->owner->submission->dry_run,
         may_run = queued_job_is_spawn(queued) || is_its_turn || is_dry;
    if (may_run && inventory_place(queue->inventory, &queued->spec, is_dry ? is_lasting : NULL,
                                   queued, placement, problem))
        return is_dry || entry->handlers->is_prepared(entry->context, &placement->map,
                                                      queue->scheduler)
                   ? PLACED
                   : PREPARES;
    if ((may_run && is_idle(queue)) || (queued_job_is_spawn(queued) && entry->is_overdue))
        return REFUSED;
    if (entry->is_overdue && queued->owner->submission->options.params.errmgr_warn_after > 0)
        connection_tell(queued->owner->connection,
                        "waiting for other jobs to free their slots; `rollcall ps` shows them");
    entry->is_overdue = false;
    return WAITS;
}

/* A handler may cancel other queued jobs, so the scan starts afresh after each handler. A job that
 * is preparing lets later jobs pass, and has its slots reserved unless it is stuck on a file. No
 * event says that it has become stuck, so `second_look` repeats the scan meanwhile. */
static void schedule(void *context)
{
    queue_t *queue = context;
    bool is_its_turn = true;
    timer_cancel(queue->second_look);
    inventory_cancel_reservations(queue->inventory);
    for (entry_t *entry = queue->entries;
         entry && queue->is_open && !inventory_is_surveying(queue->inventory);
         entry = entry->next) {
        if (entry->queued.delay > 0)
            continue;
        placement_t placement = {0};
        problem_t problem;
        attempt_t outcome = attempt(entry, is_its_turn, &placement, &problem);
        bool is_stuck = file_calls_stuck_path(entry->queued.owner->file_calls) != NULL;
        is_its_turn &= queued_job_is_spawn(&entry->queued) || is_stuck || outcome == PREPARES;
        if (outcome == PREPARES && !is_stuck && entry->next) {
            inventory_reserve(queue->inventory, &placement.map);
            timer_set(queue->second_look, SECOND_LOOK_SECONDS);
        }
        if (outcome == WAITS || outcome == PREPARES) {
            map_clear(&placement.map);
            continue;
        }
        DL_DELETE(queue->entries, entry);
        if (outcome == PLACED)
            entry->handlers->placed(entry->context, &entry->queued, &placement);
        else
            entry->handlers->refused(entry->context, &entry->queued, &problem);
        map_clear(&placement.map);
        entry_destroy(entry);
        watch_trigger(queue->scheduler);
        return;
    }
}

queue_t *queue_create(loop_t *loop, inventory_t *inventory, const jobs_t *jobs)
{
    queue_t *queue = NEW(queue_t);
    *queue = (queue_t){.loop = loop,
                       .inventory = inventory,
                       .jobs = jobs,
                       .scheduler = watch_timer(loop, schedule, queue),
                       .second_look = watch_timer(loop, schedule, queue)};
    return queue;
}

void queue_destroy(queue_t *queue)
{
    watch_destroy(queue->scheduler);
    watch_destroy(queue->second_look);
    free(queue);
}

void queue_open(queue_t *queue)
{
    queue->is_open = true;
    watch_trigger(queue->scheduler);
}

bool queue_is_open(const queue_t *queue)
{
    return queue->is_open;
}

static void on_overdue(void *context)
{
    entry_t *entry = context;
    entry->is_overdue = true;
    watch_trigger(entry->queue->scheduler);
}

static void end_delay(void *context)
{
    entry_t *entry = context;
    entry->queued.delay = 0;
    entry->queued.awaits_host = false;
    watch_trigger(entry->queue->scheduler);
}

void queue_add(queue_t *queue, queued_job_t *queued, const queue_handlers_t *handlers,
               void *context)
{
    entry_t *entry = NEW(entry_t);
    *entry = (entry_t){.queued = *queued,
                       .queue = queue,
                       .handlers = handlers,
                       .context = context,
                       .patience = watch_timer(queue->loop, on_overdue, entry),
                       .delay = watch_timer(queue->loop, end_delay, entry)};
    queued->spec = (job_spec_t){0};
    inventory_adopt_names(queue->inventory, &entry->queued.spec, queued->spawner.requester.daemon);
    DL_APPEND(queue->entries, entry);
    if (queued->delay > 0 && isfinite(queued->delay))
        timer_set(entry->delay, queued->delay);
    timer_set(entry->patience, queued_job_is_spawn(queued)
                                   ? SPAWN_PATIENCE_SECONDS
                                   : queued->owner->submission->options.params.errmgr_warn_after);
    watch_trigger(queue->scheduler);
}

void queue_cancel(queue_t *queue, const owner_t *owner)
{
    entry_t *entry, *next;
    DL_FOREACH_SAFE (queue->entries, entry, next) {
        if (entry->queued.owner == owner) {
            DL_DELETE(queue->entries, entry);
            entry_destroy(entry);
        }
    }
    watch_trigger(queue->scheduler);
}

const queued_job_t *queue_next(const queue_t *queue, const owner_t *owner,
                               const queued_job_t *previous)
{
    const entry_t *entry = previous ? ((const entry_t *) previous)->next : queue->entries;
    while (entry && owner && entry->queued.owner != owner)
        entry = entry->next;
    return entry ? &entry->queued : NULL;
}

void queue_note_free_slots(queue_t *queue)
{
    watch_trigger(queue->scheduler);
}

void queue_note_lost_hosts(queue_t *queue)
{
    for (entry_t *entry = queue->entries; entry; entry = entry->next)
        entry->is_vetted = false;
    watch_trigger(queue->scheduler);
}

void queue_note_new_host(queue_t *queue)
{
    for (entry_t *entry = queue->entries; entry; entry = entry->next)
        if (entry->queued.awaits_host)
            end_delay(entry);
}

void queue_learn_slots(queue_t *queue)
{
    if (queue->is_open && !inventory_is_surveying(queue->inventory))
        inventory_learn_slots(queue->inventory, queue->scheduler);
}
