/* Ranks get their processes in order, a few at a time, and each process then starts its program or
 * fails to. Only the lowest rank that fails is reported, once no start is under way, so the report
 * does not depend on which process was quickest. A rank that we have signalled to end is excused:
 * its exit is no failure, and so never hides the failure that caused the ending. If it does not die
 * of our signal, the head is told how it ended, as the rank may have been failing already. */
#include "orte/daemon/local_ranks.h"

#include "opal/util/idset.h"

#include <sys/wait.h>

/* Each takes a thread. The loop goes on between them, and with it heartbeats and output. */
enum { STARTS_AT_ONCE = 2 };

typedef struct {
    rank_state_t stage; /* how far it got before it ended */
    enum { UNSTARTED, ALIVE, EXITED } process;
    uint32_t pid;
    double started_at;
    int wait_status;
    bool is_excused;      /* how it ends may be our doing */
    bool has_aborted;     /* which has been reported */
    bool had_our_term;    /* which we sent to end the rank */
    bool had_passed_term; /* the scheduler's or mpirun's, which we passed on */
    bool defers_finalize;
} local_rank_t;

struct local_ranks {
    overlay_t *overlay;
    uint32_t job;
    const uint32_t *numbers; /* rising */
    local_rank_t *items;
    uint32_t count, started, running;
    uint32_t starting;       /* of the started, those that have yet to call exec */
    uint32_t failed_rank;    /* the lowest that could not be started, or RANK_ALL for the host */
    problem_t start_failure; /* whose status is 0 if there is none */
};

local_ranks_t *local_ranks_create(overlay_t *overlay, const job_t *job)
{
    uint32_t self = overlay_self(overlay), count = roster_count(&job->roster, self);
    local_ranks_t *ranks = NEW(local_ranks_t);
    *ranks = (local_ranks_t){.overlay = overlay,
                             .job = job->id,
                             .numbers = roster_ranks(&job->roster, self),
                             .items = NEW_ARRAY(local_rank_t, count),
                             .count = count};
    for (uint32_t i = 0; i < count; i++)
        ranks->items[i].stage = RANK_STARTED;
    return ranks;
}

void local_ranks_destroy(local_ranks_t *ranks)
{
    free(ranks->items);
    free(ranks);
}

static failure_t locate(const local_ranks_t *ranks, uint32_t rank, failure_t failure)
{
    failure.job = ranks->job;
    failure.rank = rank;
    failure.host = overlay_self(ranks->overlay);
    return failure;
}

static void report(const local_ranks_t *ranks, uint32_t rank, failure_t failure)
{
    overlay_report_failure(ranks->overlay, locate(ranks, rank, failure));
}

/* `problem` is NULL if there is no new failure. */
static void review_starts(local_ranks_t *ranks, uint32_t rank, const problem_t *problem)
{
    if (problem && (!ranks->start_failure.status || rank < ranks->failed_rank)) {
        ranks->start_failure = *problem;
        ranks->failed_rank = rank;
    }
    if (ranks->start_failure.status && ranks->starting == 0)
        report(ranks, ranks->failed_rank,
               failure_of_problem(FAILURE_NOT_STARTED, &ranks->start_failure));
}

static void start_next(local_ranks_t *ranks, tasks_t *tasks)
{
    problem_t problem;
    local_rank_t *rank = &ranks->items[ranks->started];
    rank->started_at = loop_now(overlay_loop(ranks->overlay));
    if (ranks->started == 0 && !tasks_check_host(tasks, &problem)) {
        review_starts(ranks, RANK_ALL, &problem);
    } else if (!tasks_start(tasks, ranks->started, &problem)) {
        review_starts(ranks, ranks->numbers[ranks->started], &problem);
    } else {
        rank->process = ALIVE;
        rank->pid = tasks_pid(tasks, ranks->started++);
        ranks->starting++;
        ranks->running++;
    }
}

bool local_ranks_start_some(local_ranks_t *ranks, tasks_t *tasks)
{
    while (!ranks->start_failure.status && ranks->started < ranks->count &&
           ranks->starting < STARTS_AT_ONCE)
        start_next(ranks, tasks);
    return !ranks->start_failure.status && ranks->starting == 0;
}

void local_ranks_take_start(local_ranks_t *ranks, uint32_t index, const problem_t *problem)
{
    ranks->starting--;
    if (problem) {
        ranks->items[index].process = UNSTARTED;
        ranks->running--;
    }
    review_starts(ranks, ranks->numbers[index], problem);
}

bool local_ranks_have_tried(const local_ranks_t *ranks)
{
    return ranks->start_failure.status || ranks->started > ranks->starting;
}

uint32_t local_ranks_running(const local_ranks_t *ranks)
{
    return ranks->running;
}

static local_rank_t *find(const local_ranks_t *ranks, uint32_t rank)
{
    const uint32_t *number = ids_find(ranks->numbers, ranks->count, rank);
    return number ? &ranks->items[number - ranks->numbers] : NULL;
}

bool local_ranks_take_event(local_ranks_t *ranks, const rank_event_t *event)
{
    local_rank_t *rank = find(ranks, event->rank);
    if (!rank)
        return false;
    bool was_new = rank->stage == RANK_STARTED; /* a script may run one program after another */
    if (event->kind == EVENT_ABORTED) {
        rank->has_aborted = true;
        report(ranks, event->rank, (failure_t){.kind = FAILURE_ABORT, .status = event->code});
    } else if (event->kind == EVENT_DEFERS_FINALIZE) {
        rank->defers_finalize = true;
    } else if (event->kind != EVENT_FINALIZED) {
        rank->stage = RANK_JOINED;
    } else if (!was_new) {
        rank->stage = RANK_FINALIZED;
    }
    return was_new && rank->stage == RANK_JOINED;
}

/* A wrapper script passes on the signal that has ended its program as a status. */
static bool has_obeyed(int wait_status)
{
    int number = WIFSIGNALED(wait_status) ? WTERMSIG(wait_status)
                                          : WEXITSTATUS(wait_status) - STATUS_SIGNAL_BASE;
    return wait_status == 0 || number == SIGTERM || number == SIGKILL;
}

void local_ranks_take_exit(local_ranks_t *ranks, const tasks_t *tasks, uint32_t index,
                           int wait_status)
{
    local_rank_t *rank = &ranks->items[index];
    rank->process = EXITED;
    rank->wait_status = wait_status;
    ranks->running--;
    bool in_mpi = rank->stage == RANK_JOINED;
    failure_kind_t kind = WIFSIGNALED(wait_status)                    ? FAILURE_SIGNAL
                          : !in_mpi                                   ? FAILURE_EXIT
                          : wait_status == 0 && rank->defers_finalize ? FAILURE_EXIT_MAYBE_IN_MPI
                                                                      : FAILURE_EXIT_IN_MPI;
    if (rank->has_aborted ||
        (rank->is_excused ? has_obeyed(wait_status) : wait_status == 0 && !in_mpi))
        return;
    failure_t failure = failure_of_process(kind, wait_status);
    failure.detail = tasks_explain_death(tasks, index, wait_status);
    overlay_tell_head(ranks->overlay,
                      &(message_t){.type = rank->is_excused ? MSG_LATE_FAILURE : MSG_FAILURE,
                                   .job = ranks->job,
                                   .failure = locate(ranks, ranks->numbers[index], failure)});
}

/* `first` is SIGSTOP if they are to make no more before they are ended, and otherwise 0. */
static void note_segments(const local_ranks_t *ranks, tasks_t *tasks, int first)
{
    for (uint32_t i = 0; i < ranks->started; i++)
        if (ranks->items[i].stage == RANK_JOINED && tasks_signal(tasks, i, first))
            tasks_note_segments(tasks, i);
}

void local_ranks_signal(local_ranks_t *ranks, tasks_t *tasks, int number)
{
    if (number == SIGTERM)
        note_segments(ranks, tasks, 0);
    for (uint32_t i = 0; i < ranks->started; i++) {
        if (number != SIGTERM || !ranks->items[i].had_our_term)
            tasks_signal(tasks, i, number);
        ranks->items[i].had_passed_term |= number == SIGTERM;
    }
}

/* Many programs take a second SIGTERM for "stop without saving". */
static bool needs_term(const local_rank_t *rank, ending_t ending, const signals_t *signals)
{
    if (ending.manner == END_WITH_KILL || rank->had_our_term || rank->had_passed_term ||
        signals_has_had_term(signals, rank->started_at))
        return false;
    bool started_too_late = signals_has_had_term(signals, 0);
    return ending.manner == END_WITH_TERM || started_too_late;
}

void local_ranks_end(local_ranks_t *ranks, tasks_t *tasks, ending_t ending,
                     const signals_t *signals, bool had_term)
{
    bool is_ours = ending.manner != END_BY_SCHEDULER;
    note_segments(ranks, tasks, is_ours ? SIGSTOP : 0);
    for (uint32_t i = 0; i < ranks->started; i++) {
        local_rank_t *rank = &ranks->items[i];
        bool lives = tasks_signal(tasks, i, ending.manner == END_WITH_KILL ? SIGKILL : 0);
        if (lives && needs_term(rank, ending, signals))
            rank->had_our_term = tasks_signal(tasks, i, SIGTERM);
        if (lives || had_term)
            tasks_spare_group(tasks, i);
        rank->is_excused |= lives;
    }
    if (is_ours)
        local_ranks_signal(ranks, tasks, SIGCONT);
}

void local_ranks_report_stubborn(const local_ranks_t *ranks, const tasks_t *tasks)
{
    message_t message = {.type = MSG_KILLED, .job = ranks->job};
    for (uint32_t i = 0; i < ranks->started; i++)
        if (tasks_group_lives(tasks, i) &&
            (ranks->items[i].process == ALIVE || WIFSIGNALED(ranks->items[i].wait_status)))
            *APPEND(message.ranks.items, message.ranks.count) = ranks->numbers[i];
    overlay_tell_head(ranks->overlay, &message);
    free(message.ranks.items);
}

bool local_ranks_any_was_killed(const local_ranks_t *ranks)
{
    for (uint32_t i = 0; i < ranks->started; i++)
        if (WIFSIGNALED(ranks->items[i].wait_status))
            return true;
    return false;
}

bool local_ranks_any_is_unfinalized(const local_ranks_t *ranks)
{
    for (uint32_t i = 0; i < ranks->started; i++)
        if (ranks->items[i].stage == RANK_JOINED)
            return true;
    return false;
}

rank_report_t local_ranks_describe(const local_ranks_t *ranks, uint32_t number)
{
    const local_rank_t *rank = find(ranks, number);
    if (!rank)
        return (rank_report_t){.proc = {ranks->job, number}};
    return (rank_report_t){.proc = {ranks->job, number},
                           .pid = rank->process == ALIVE ? rank->pid : 0,
                           .state = rank->process == EXITED ? RANK_ENDED : rank->stage,
                           .has_joined = rank->stage != RANK_STARTED,
                           .wait_status = rank->wait_status};
}
