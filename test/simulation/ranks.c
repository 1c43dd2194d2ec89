/* Stands in for ranks' processes. A program's arguments are its script: words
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
#include "test/simulation/ranks.h"

#include <sys/wait.h>

#include "opal/util/text.h"

void rank_go_on(rank_t *rank, double seconds)
{
    rank->state = BUSY;
    timer_set(rank->timer, seconds + timeline_delay(rank->tasks->host->clock.timeline));
}

void rank_die(rank_t *rank, int wait_status)
{
    rank_go_on(rank, 0);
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

void rank_note_fault(const rank_t *rank, int status)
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

void rank_resume(rank_t *rank, unsigned from, const reply_t *reply)
{
    if (rank->state == from && reply->status == REPLY_OK)
        rank_go_on(rank, 0);
    else if (rank->state == from)
        rank_die(rank, W_EXITCODE(1, 0));
}

static void do_fence(rank_t *rank, int bytes)
{
    rank->state = IN_FENCE;
    rank->tasks->fence_bytes = (uint32_t) bytes;
    server_review_fence(rank->tasks);
}

static void do_fetch(rank_t *rank, int unused)
{
    const map_t *map = &rank->tasks->job->map;
    uint32_t owner = map->size - 1 - rank->number;
    if (map->host[owner] != map->host[rank->number])
        server_call_daemon(rank->tasks, rank, (message_t){.type = MSG_FETCH, .rank = owner});
}

static void do_spawn(rank_t *rank, int count)
{
    segment_t segment = {.program.argv = strv_split("child join fence print finalize", " "),
                         .count = (uint32_t) count};
    server_call_daemon(
        rank->tasks, rank,
        (message_t){.type = MSG_SPAWN,
                    .spawn = {rank->number, {.segments = &segment, .segment_count = 1}}});
    segment_clear(&segment);
}

static void use_name(rank_t *rank, message_type_t type)
{
    char key[16];
    snprintf(key, sizeof key, "%u", rank->tasks->job->id);
    server_call_daemon(rank->tasks, rank,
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
        rank_go_on(rank, 0);
}

void ranks_resume_writing(tasks_t *tasks)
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
        server_notify(rank, EVENT_ABORTED, number);
    rank_note_fault(rank, crashes  ? STATUS_SIGNAL_BASE + number
                          : number ? number
                                   : STATUS_UNFINISHED);
    rank_die(rank, crashes ? number : W_EXITCODE(number, 0));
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
        server_notify(rank, EVENT_APPROACHING, 0);
        server_notify(rank, *verb == 'j' ? EVENT_JOINED_BY_PMIX : EVENT_FINALIZED, 0);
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
        rank_go_on(rank, same_text(verb, "sleep") ? number : 0);
}

const char *rank_next_word(rank_t *rank)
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
    rank_die(rank, 0);
}

void rank_take_step(void *context)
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
        server_review_fence(tasks);
        if (tasks->job->options.outlives_ranks && !tasks->outlet.is_abandoned)
            overlay_tell_head(tasks->host->overlay, &(message_t){.type = MSG_OUTPUT_ENDED,
                                                                 .job = tasks->job->id,
                                                                 .rank = rank->number});
        tasks->handlers->exited(tasks->context, (uint32_t) (rank - tasks->ranks),
                                rank->wait_status);
        return;
    }
    const char *word = rank_next_word(rank), *equals = word ? strchr(word, '=') : NULL;
    char verb[16];
    snprintf(verb, sizeof verb, "%.*s", word ? (int) strcspn(word, "=") : 0, word ? word : "");
    if (word)
        carry_out(rank, verb, equals ? (int) strtol(equals + 1, NULL, 10) : 0);
    else
        finish(rank);
}
