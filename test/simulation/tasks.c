/* Stands in for orte/platform/tasks.c. */
#include "opal/util/text.h"
#include "test/simulation/ranks.h"

static void on_stray_exit(void *context)
{
    tasks_t *tasks = context;
    tasks->has_stray = false;
    tasks->host->live_processes--;
    tasks->host->handlers->stray_exited(tasks->host->context);
}

static void check_ranks_have_stayed(world_t *world, const mpirun_t *mpirun, const map_t *map)
{
    for (uint32_t i = 0; mpirun->ranks && i < map->size; i++) {
        const platform_t *home = mpirun->ranks[i].host;
        if (home->self != map->host[i] && !home->is_struck && !home->has_failed_rank)
            world_violate(world, "rank %u has left the healthy host of daemon %u", i, home->self);
    }
}

static void note_attempt(world_t *world, const job_t *job)
{
    mpirun_t *mpirun = mpirun_of(world, job);
    if (mpirun->ranks && job->numbering.restart_count <= mpirun->restarts_seen)
        return;
    check_ranks_have_stayed(world, mpirun, &job->map);
    free(mpirun->ranks);
    mpirun->ranks = NEW_ARRAY(rank_record_t, job->map.size);
    for (uint32_t i = 0; i < job->map.size; i++)
        mpirun->ranks[i].host = &world->hosts[job->map.host[i]];
    mpirun->restarts_seen = job->numbering.restart_count;
    mpirun->ranks_finished = 0;
    mpirun->rank_faults = 0;
}

tasks_t *tasks_create(platform_t *platform, pmi_t *pmi, const job_t *job, local_facts_t facts,
                      const features_t *features, const tasks_handlers_t *handlers, void *context)
{
    uint32_t count = roster_count(&job->roster, platform->self);
    tasks_t *tasks = NEW(tasks_t);
    *tasks = (tasks_t){.host = platform,
                       .job = job,
                       .handlers = handlers,
                       .context = context,
                       .ranks = NEW_ARRAY(rank_t, count),
                       .count = count,
                       .outlet = outlet_for(platform->overlay, job),
                       .stray_exit = watch_timer(platform->clock.loop, on_stray_exit, tasks)};
    for (uint32_t i = 0; i < count; i++)
        tasks->ranks[i] =
            (rank_t){.tasks = tasks,
                     .number = roster_ranks(&job->roster, platform->self)[i],
                     .timer = watch_timer(platform->clock.loop, rank_take_step, &tasks->ranks[i])};
    note_attempt(platform->world, job);
    if (!same_text(fleet_name(platform->fleet, platform->fleet->size - 1),
                   fleet_name(&platform->world->fleet, platform->fleet->size - 1)))
        world_violate(platform->world, "daemon %u does not know the other hosts", platform->self);
    return tasks;
}

void tasks_destroy(tasks_t *tasks, bool unfinalized)
{
    bool has_process = tasks->has_stray;
    for (uint32_t i = 0; i < tasks->count; i++) {
        has_process |= tasks_group_lives(tasks, i);
        watch_destroy(tasks->ranks[i].timer);
    }
    if (has_process && tasks->host->state == HOST_RUNNING)
        world_violate(tasks->host->world, "daemon %u has let go of a process", tasks->host->self);
    server_forget_tasks(tasks);
    watch_destroy(tasks->stray_exit);
    free(tasks->ranks);
    free(tasks);
}

void tasks_prepare(tasks_t *tasks, watch_t *ready)
{
    timer_set(ready, tasks->job->map.size % 4 ? 0 : timeline_delay(tasks->host->clock.timeline));
}

const char *tasks_stuck_path(const tasks_t *tasks, double seconds)
{
    return NULL;
}

bool tasks_check_host(tasks_t *tasks, problem_t *problem)
{
    return true;
}

bool tasks_start(tasks_t *tasks, uint32_t index, problem_t *problem)
{
    rank_t *rank = &tasks->ranks[index];
    const char *first = rank_next_word(rank);
    rank->next_word = 0;
    if (first && same_text(first, "missing")) {
        rank_note_fault(rank, STATUS_NOT_FOUND);
        return fail_with(problem, STATUS_NOT_FOUND, "cannot be started: there is no such program");
    }
    tasks->host->live_processes++;
    rank_go_on(rank, 0);
    return true;
}

void tasks_note_all_started(tasks_t *tasks)
{
}

uint32_t tasks_pid(const tasks_t *tasks, uint32_t index)
{
    return FIRST_PID + tasks->ranks[index].number;
}

bool tasks_signal(tasks_t *tasks, uint32_t index, int number)
{
    rank_t *rank = &tasks->ranks[index];
    if (rank->state >= DYING)
        return false;
    if (number == SIGTERM && rank->has_had_term)
        world_violate(tasks->host->world, "rank %u has had SIGTERM twice", rank->number);
    rank->has_had_term |= number == SIGTERM;
    if (number == SIGKILL || (number == SIGTERM && !rank->traps_term))
        rank_die(rank, number);
    return true;
}

bool tasks_group_lives(const tasks_t *tasks, uint32_t index)
{
    return tasks->ranks[index].state != UNBORN && tasks->ranks[index].state != DEAD;
}

const struct rusage *tasks_usage(const tasks_t *tasks, uint32_t index)
{
    static const struct rusage usage = {.ru_utime.tv_sec = 1, .ru_maxrss = 1024};
    return &usage;
}

const char *tasks_explain_death(const tasks_t *tasks, uint32_t index, int wait_status)
{
    return NULL;
}

void tasks_note_segments(tasks_t *tasks, uint32_t index)
{
}

void tasks_spare_group(tasks_t *tasks, uint32_t index)
{
}

void tasks_note_term_handlers(tasks_t *tasks, bool is_too_late)
{
}

bool tasks_are_handling_term(const tasks_t *tasks)
{
    return false;
}

void tasks_reap(tasks_t *tasks)
{
}

size_t tasks_signal_strays(tasks_t *tasks, int number)
{
    if (tasks->has_stray && number != 0 && !timer_is_set(tasks->stray_exit))
        timer_set(tasks->stray_exit, timeline_delay(tasks->host->clock.timeline));
    return tasks->has_stray;
}

void tasks_feed(tasks_t *tasks, span_t chunk)
{
    tasks->input_has_ended = chunk.size == 0;
    for (uint32_t i = 0; tasks->input_has_ended && i < tasks->count; i++)
        rank_resume(&tasks->ranks[i], READING, &(reply_t){.status = REPLY_OK});
    overlay_tell_head(
        tasks->host->overlay,
        &(message_t){.type = MSG_INPUT_TAKEN, .job = tasks->job->id, .wants_more = chunk.size > 0});
}

void tasks_insert_output(tasks_t *tasks, uint32_t rank, const char *text)
{
}

void tasks_grant_output(tasks_t *tasks, size_t credit)
{
    if (outlet_grant(&tasks->outlet, credit))
        ranks_resume_writing(tasks);
}

void tasks_abandon_output(tasks_t *tasks)
{
    tasks->outlet.is_abandoned = true;
    ranks_resume_writing(tasks);
}

bool tasks_drain_output(tasks_t *tasks)
{
    return true;
}
