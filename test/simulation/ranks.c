/* Stands in for ranks' processes and their PMI server. A program's arguments are its script: words
 * of the form [RANK:]VERB[=NUMBER], which each rank, or that one, carries out with delays in
 * between.
 *
 *   join, finalize, abort=CODE    tell the server
 *   fence[=BYTES], fetch          check the result, and exit with 1 if the call fails; BYTES is a
 *                                 multiple of 8
 *   spawn=RANKS, publish, lookup  likewise; the children join, fence, print and finalize
 *   print, flood=LINES            write a short line, or so many of 64 kB, as credit allows
 *   read                          read stdin to its end
 *   exit=STATUS, crash=SIGNAL     end here
 *   sleep=SECONDS, trap, stray    wait; ignore SIGTERM from now on; leave a process behind
 *   first                         the next word holds only for the first attempt
 *   on=DAEMON                     the next word holds only on that daemon's host
 *   missing                       the program cannot be started
 */
#include "opal/util/text.h"
#include "orte/iof/outlet.h"
#include "orte/platform/tasks.h"
#include "orte/sim/random.h"
#include "test/simulation/world.h"

#include <sys/wait.h>

typedef struct {
    tasks_t *tasks;
    uint32_t number;
    enum { UNBORN, BUSY, IN_FENCE, IN_CALL, READING, WRITING, DYING, DEAD } state;
    size_t next_word;
    span_t line; /* that it is writing, so many more times */
    int lines_left;
    bool has_started, traps_term, has_had_term;
    int wait_status;
    watch_t *timer;
} rank_t;

/* A request to the daemon. The tasks may have gone by the time of its reply. */
typedef struct call {
    pmi_t *pmi;
    uint32_t job;
    tasks_t *tasks;
    rank_t *rank; /* NULL for a fence */
    struct call *prev, *next;
} call_t;

struct tasks {
    platform_t *host;
    const job_t *job;
    const tasks_handlers_t *handlers;
    void *context;
    rank_t *ranks;
    uint32_t count, fences_done, fence_bytes;
    bool is_fencing; /* the daemon has been called */
    bool has_stray, input_has_ended;
    outlet_t outlet;
    watch_t *stray_exit;
};

struct pmi {
    platform_t *host;
    const pmi_host_t *daemon;
    call_t *calls;
    proc_t *deaths; /* that it has been told of */
    size_t death_count;
};

static void go_on(rank_t *rank, double seconds)
{
    rank->state = BUSY;
    timer_set(rank->timer, seconds + timeline_delay(rank->tasks->host->clock.timeline));
}

static void die(rank_t *rank, int wait_status)
{
    go_on(rank, 0);
    rank->state = DYING;
    rank->wait_status = wait_status;
}

/* A lost host may still run ranks of an earlier attempt. Those and spawned ranks have no record. */
static bool is_latest_attempt(const mpirun_t *mpirun, const job_t *job)
{
    return !job->parent.job && job->numbering.restart_count == mpirun->restarts_seen;
}

static rank_record_t *record_of(const rank_t *rank)
{
    static rank_record_t unused;
    const job_t *job = rank->tasks->job;
    const mpirun_t *mpirun = mpirun_of(rank->tasks->host->world, job);
    return is_latest_attempt(mpirun, job) ? &mpirun->ranks[rank->number] : &unused;
}

static void note_fault(const rank_t *rank, int status)
{
    platform_t *host = rank->tasks->host;
    mpirun_t *mpirun = mpirun_of(host->world, rank->tasks->job);
    host->has_failed_rank = true;
    if (!is_latest_attempt(mpirun, rank->tasks->job))
        return;
    record_of(rank)->has_failed = true;
    if (!mpirun->rank_faults)
        snprintf(mpirun->first_fault, sizeof mpirun->first_fault, "rank %u on %s ", rank->number,
                 fleet_name(&host->world->fleet, host->self));
    mpirun->rank_faults |= UINT64_C(1) << status % 64;
}

static void notify(const rank_t *rank, unsigned kind, int code)
{
    host_notify(rank->tasks->host->pmi->daemon, (proc_t){rank->tasks->job->id, rank->number},
                (rank_event_t){.kind = kind, .code = code});
}

static bool has_heard_of_death(const pmi_t *pmi, proc_t proc)
{
    for (size_t i = 0; i < pmi->death_count; i++)
        if (proc_compare(&pmi->deaths[i], &proc) == 0)
            return true;
    return false;
}

static bool has_lost_all_ranks(const tasks_t *tasks, uint32_t daemon)
{
    const roster_t *roster = &tasks->job->roster;
    const pmi_t *pmi = tasks->host->pmi;
    uint32_t dead = 0;
    for (uint32_t i = 0; i < roster_count(roster, daemon); i++)
        dead += has_heard_of_death(pmi, (proc_t){tasks->job->id, roster_ranks(roster, daemon)[i]});
    return dead == roster_count(roster, daemon);
}

/* Each host brings its number and the fence's, so the result is known. It may lack only a host of
 * whose ranks' deaths we have been told. */
static void check_fence(const tasks_t *tasks, span_t result)
{
    unpacker_t in = {.rest = result};
    for (uint32_t daemon = 0; daemon < tasks->host->fleet->size; daemon++) {
        if (has_lost_all_ranks(tasks, daemon) &&
            (in.rest.size == 0 || load_u32(in.rest.data) != daemon))
            continue;
        in.failed |= unpack_u32(&in) != daemon || unpack_u32(&in) != tasks->fences_done;
        unpack_span(&in, tasks->fence_bytes);
    }
    if (in.failed || in.rest.size > 0)
        world_violate(tasks->host->world, "fence %u has a wrong result on daemon %u",
                      tasks->fences_done, tasks->host->self);
}

static void resume(rank_t *rank, unsigned from, const reply_t *reply)
{
    if (rank->state == from && reply->status == REPLY_OK)
        go_on(rank, 0);
    else if (rank->state == from)
        die(rank, W_EXITCODE(1, 0));
}

static void on_reply(void *context, const reply_t *reply)
{
    call_t *call = context;
    tasks_t *tasks = call->tasks;
    if (tasks && call->rank) {
        resume(call->rank, IN_CALL, reply);
    } else if (tasks) {
        if (reply->status == REPLY_OK)
            check_fence(tasks, reply->data);
        tasks->fences_done++;
        tasks->is_fencing = false;
        for (uint32_t i = 0; i < tasks->count; i++)
            resume(&tasks->ranks[i], IN_FENCE, reply);
    }
    DL_DELETE(call->pmi->calls, call);
    free(call);
}

static void call_daemon(tasks_t *tasks, rank_t *rank, message_t request)
{
    pmi_t *pmi = tasks->host->pmi;
    call_t *call = xmemdup(
        &(call_t){.pmi = pmi, .job = tasks->job->id, .tasks = tasks, .rank = rank}, sizeof *call);
    DL_APPEND(pmi->calls, call);
    if (rank)
        rank->state = IN_CALL;
    request.job = tasks->job->id;
    pmi->daemon->request(pmi->daemon->context, &request, (replier_t){on_reply, call});
}

/* As libpmix does, it stops waiting for a rank that has died in a job that is to outlive it. */
static void review_fence(tasks_t *tasks)
{
    uint32_t entered = 0, dead = 0, bytes = tasks->fence_bytes;
    for (uint32_t i = 0; i < tasks->count; i++) {
        entered += tasks->ranks[i].state == IN_FENCE;
        dead += tasks->ranks[i].state == DEAD && tasks->job->options.outlives_ranks;
    }
    if (tasks->is_fencing || entered == 0 || entered + dead < tasks->count)
        return;
    tasks->is_fencing = true;
    packer_t mine = {0};
    pack_u32(&mine, tasks->host->self);
    pack_u32(&mine, tasks->fences_done);
    uint64_t random = bytes; /* so that it does not shrink */
    for (uint32_t i = 0; i < bytes / sizeof random; i++)
        pack_u64(&mine, random_next(&random));
    call_daemon(tasks, NULL,
                (message_t){.type = MSG_FENCE,
                            .fence = {.purpose = "fence",
                                      .procs = &(proc_t){tasks->job->id, RANK_ALL},
                                      .proc_count = 1,
                                      .contribution = span_of(mine.bytes)}});
    bytes_unref(mine.bytes);
}

static void do_fence(rank_t *rank, int bytes)
{
    rank->state = IN_FENCE;
    rank->tasks->fence_bytes = (uint32_t) bytes;
    review_fence(rank->tasks);
}

static void do_fetch(rank_t *rank, int unused)
{
    const map_t *map = &rank->tasks->job->map;
    uint32_t owner = map->size - 1 - rank->number;
    if (map->host[owner] != map->host[rank->number])
        call_daemon(rank->tasks, rank, (message_t){.type = MSG_FETCH, .rank = owner});
}

static void do_spawn(rank_t *rank, int count)
{
    segment_t segment = {.program.argv = strv_split("child join fence print finalize", " "),
                         .count = (uint32_t) count};
    call_daemon(rank->tasks, rank,
                (message_t){.type = MSG_SPAWN,
                            .spawn = {rank->number, {.segments = &segment, .segment_count = 1}}});
    segment_clear(&segment);
}

static void use_name(rank_t *rank, message_type_t type)
{
    char key[16];
    snprintf(key, sizeof key, "%u", rank->tasks->job->id);
    call_daemon(rank->tasks, rank,
                (message_t){.type = type,
                            .names = {.rank = rank->number,
                                      .items = &(name_t){.key = key},
                                      .count = 1,
                                      .waits = true}});
}

static void write_lines(rank_t *rank)
{
    tasks_t *tasks = rank->tasks;
    for (; rank->lines_left > 0 && outlet_is_open(&tasks->outlet, false); rank->lines_left--) {
        mpirun_of(tasks->host->world, tasks->job)->lines_printed++;
        outlet_send(&tasks->outlet, rank->number, STREAM_STDOUT, rank->line);
    }
    rank->state = WRITING;
    if (rank->lines_left == 0)
        go_on(rank, 0);
}

static void resume_writers(tasks_t *tasks)
{
    for (uint32_t i = 0; i < tasks->count; i++)
        if (tasks->ranks[i].state == WRITING)
            write_lines(&tasks->ranks[i]);
}

static void do_print(rank_t *rank, int long_lines)
{
    static bytes_t *long_line;
    if (!long_line) {
        long_line = bytes_create(FLOOD_LINE_BYTES);
        memset(long_line->data, 'x', FLOOD_LINE_BYTES);
        long_line->data[FLOOD_LINE_BYTES - 1] = '\n';
    }
    rank->line = long_lines ? span_of(long_line) : span_of_text("line\n");
    rank->lines_left = MAX(long_lines, 1);
    write_lines(rank);
}

static void end_here(rank_t *rank, const char *verb, int number)
{
    bool crashes = same_text(verb, "crash");
    if (same_text(verb, "abort"))
        notify(rank, EVENT_ABORTED, number);
    note_fault(rank, crashes ? STATUS_SIGNAL_BASE + number : number ? number : STATUS_UNFINISHED);
    die(rank, crashes ? number : W_EXITCODE(number, 0));
}

static void carry_out(rank_t *rank, const char *verb, int number)
{
    static const struct {
        const char *verb;
        void (*action)(rank_t *rank, int number);
    } actions[] = {{"fence", do_fence},
                   {"fetch", do_fetch},
                   {"spawn", do_spawn},
                   {"print", do_print},
                   {"flood", do_print}};
    tasks_t *tasks = rank->tasks;
    for (size_t i = 0; i < COUNT_OF(actions); i++)
        if (same_text(verb, actions[i].verb))
            actions[i].action(rank, number);
    if (same_text(verb, "join") || same_text(verb, "finalize")) {
        record_of(rank)->has_joined = true;
        notify(rank, EVENT_APPROACHING, 0);
        notify(rank, *verb == 'j' ? EVENT_JOINED_BY_PMIX : EVENT_FINALIZED, 0);
    } else if (same_text(verb, "publish") || same_text(verb, "lookup")) {
        use_name(rank, *verb == 'p' ? MSG_PUBLISH : MSG_LOOKUP);
    } else if (same_text(verb, "exit") || same_text(verb, "crash") || same_text(verb, "abort")) {
        end_here(rank, verb, number);
    } else if (same_text(verb, "read") && job_reads_stdin(tasks->job, rank->number) &&
               !tasks->input_has_ended) {
        rank->state = READING;
    } else if (same_text(verb, "stray") && !tasks->has_stray) {
        tasks->has_stray = true;
        tasks->host->live_processes++;
    }
    rank->traps_term |= same_text(verb, "trap");
    if (rank->state == BUSY)
        go_on(rank, same_text(verb, "sleep") ? number : 0);
}

/* NULL at the end of the script. */
static const char *next_word(rank_t *rank)
{
    const job_t *job = rank->tasks->job;
    const strv_t *words = &job->programs[job->map.program[rank->number]].argv;
    while (++rank->next_word < words->count) {
        const char *word = words->items[rank->next_word], *colon = strchr(word, ':');
        if (same_text(word, "first"))
            rank->next_word += job->numbering.restart_count > 0;
        else if (after_prefix(word, "on="))
            rank->next_word +=
                strtoul(after_prefix(word, "on="), NULL, 10) != rank->tasks->host->self;
        else if (!colon || strtoul(word, NULL, 10) == rank->number)
            return colon ? colon + 1 : word;
    }
    return NULL;
}

static void finish(rank_t *rank)
{
    mpirun_t *mpirun = mpirun_of(rank->tasks->host->world, rank->tasks->job);
    mpirun->ranks_finished += is_latest_attempt(mpirun, rank->tasks->job);
    record_of(rank)->has_finished = true;
    die(rank, 0);
}

static void on_timer(void *context)
{
    rank_t *rank = context;
    tasks_t *tasks = rank->tasks;
    if (!rank->has_started) {
        rank->has_started = true;
        tasks->handlers->started(tasks->context, (uint32_t) (rank - tasks->ranks), NULL);
    }
    if (rank->state == DYING) {
        rank->state = DEAD;
        tasks->host->live_processes--;
        review_fence(tasks);
        if (tasks->job->options.outlives_ranks && !tasks->outlet.is_abandoned)
            overlay_tell_head(tasks->host->overlay, &(message_t){.type = MSG_OUTPUT_ENDED,
                                                                 .job = tasks->job->id,
                                                                 .rank = rank->number});
        tasks->handlers->exited(tasks->context, (uint32_t) (rank - tasks->ranks),
                                rank->wait_status);
        return;
    }
    const char *word = next_word(rank), *equals = word ? strchr(word, '=') : NULL;
    char verb[16];
    snprintf(verb, sizeof verb, "%.*s", word ? (int) strcspn(word, "=") : 0, word ? word : "");
    if (word)
        carry_out(rank, verb, equals ? (int) strtol(equals + 1, NULL, 10) : 0);
    else
        finish(rank);
}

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
                     .timer = watch_timer(platform->clock.loop, on_timer, &tasks->ranks[i])};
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
    for (call_t *call = tasks->host->pmi->calls; call; call = call->next)
        call->tasks = call->tasks == tasks ? NULL : call->tasks;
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
    const char *first = next_word(rank);
    rank->next_word = 0;
    if (first && same_text(first, "missing")) {
        note_fault(rank, STATUS_NOT_FOUND);
        return fail_with(problem, STATUS_NOT_FOUND, "cannot be started: there is no such program");
    }
    tasks->host->live_processes++;
    go_on(rank, 0);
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
        die(rank, number);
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
        resume(&tasks->ranks[i], READING, &(reply_t){.status = REPLY_OK});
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
        resume_writers(tasks);
}

void tasks_abandon_output(tasks_t *tasks)
{
    tasks->outlet.is_abandoned = true;
    resume_writers(tasks);
}

bool tasks_drain_output(tasks_t *tasks)
{
    return true;
}

pmi_t *platform_serve_pmi(platform_t *platform, const pmi_host_t *host)
{
    return platform->pmi = xmemdup(&(pmi_t){.host = platform, .daemon = host}, sizeof(pmi_t));
}

void pmi_destroy(pmi_t *pmi)
{
    free(pmi->deaths);
    free(pmi);
}

void pmi_learn_job(pmi_t *pmi, const job_t *job)
{
    pmi->host->known_jobs++;
}

void pmi_forget_job(pmi_t *pmi, uint32_t job)
{
    pmi->host->known_jobs--;
    for (const call_t *call = pmi->calls; call; call = call->next)
        if (call->job == job)
            world_violate(pmi->host->world, "daemon %u has left a request of job %u unanswered",
                          pmi->host->self, job);
}

bool pmi_is_reading(const pmi_t *pmi, proc_t proc)
{
    return false;
}

void pmi_describe_waits(const pmi_t *pmi, roll_answer_t *roll)
{
}

void pmi_serve(pmi_t *pmi, proc_t owner, replier_t replier)
{
    reply_to(replier, &(reply_t){.status = REPLY_OK, .data = span_of_text("data")});
}

bool pmi_wind_up(pmi_t *pmi, bool at_once)
{
    return true;
}

void pmi_remove_files(pmi_t *pmi)
{
}

void pmi_deliver(pmi_t *pmi, const notification_t *event)
{
    if (event->is_death)
        *APPEND(pmi->deaths, pmi->death_count) = event->source;
}
