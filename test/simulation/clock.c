#include "test/simulation/clock.h"

typedef struct {
    const process_clock_t *clock;
    watch_t *watch; /* NULL once it is cancelled */
} timer_entry_t;

void timeline_init(timeline_t *timeline, uint64_t seed, double slowest)
{
    *timeline = (timeline_t){.agenda.now = 1, .random = seed, .slowest = slowest};
}

size_t timeline_clear(timeline_t *timeline)
{
    size_t left = 0;
    for (timer_entry_t *entry; (entry = agenda_next(&timeline->agenda)); free(entry))
        left += entry->watch != NULL;
    free(timeline->agenda.heap);
    return left;
}

bool timeline_step(timeline_t *timeline)
{
    enum { NEVER = 1000000000 };
    if (timeline->agenda.count == 0 || timeline->agenda.heap[0].time >= NEVER)
        return false;
    timer_entry_t *entry = agenda_next(&timeline->agenda);
    if (entry->watch && entry->clock->is_frozen) {
        agenda_add(&timeline->agenda, NEVER, entry);
        return true;
    }
    watch_t *watch = entry->watch;
    free(entry);
    timeline->steps += watch != NULL;
    if (watch)
        watch_fire(watch);
    return true;
}

void timeline_run_for(timeline_t *timeline, double seconds)
{
    double until = timeline->agenda.now + seconds;
    while (timeline->agenda.count > 0 && timeline->agenda.heap[0].time <= until &&
           timeline_step(timeline))
        continue;
    timeline->agenda.now = until;
}

double timeline_delay(timeline_t *timeline)
{
    double fraction = random_fraction(&timeline->random);
    return timeline->slowest * fraction * (random_below(&timeline->random, 8) ? 0.01 : 1);
}

static double now(void *clock)
{
    return ((process_clock_t *) clock)->timeline->agenda.now;
}

static void *schedule(void *context, watch_t *watch, double due)
{
    const process_clock_t *clock = context;
    timer_entry_t *entry = xmemdup(&(timer_entry_t){.clock = clock, .watch = watch}, sizeof *entry);
    agenda_add(&clock->timeline->agenda, due, entry);
    return entry;
}

static void cancel(void *clock, void *entry)
{
    ((timer_entry_t *) entry)->watch = NULL;
}

void process_clock_init(process_clock_t *clock, timeline_t *timeline)
{
    *clock = (process_clock_t){
        .timeline = timeline,
        .loop = loop_create_on(
            &(loop_clock_t){.context = clock, .now = now, .schedule = schedule, .cancel = cancel})};
}
