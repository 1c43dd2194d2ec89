#include "orte/daemon/roll_calls.h"

#include "orte/proto/tally.h"

/* CPU use is measured over this time. The kernel counts it in hundredths of a second. */
#define SAMPLE_SECONDS 0.2

/* An answer that waits for its second sample. */
typedef struct roll {
    roll_calls_t *all;
    asking_t asking;
    roll_answer_t answer;
    watch_t *sampler;
    double sampled_at;
    struct roll *prev, *next;
} roll_t;

struct roll_calls {
    const daemon_parts_t *daemon;
    roll_t *open;
};

static void conclude(roll_t *roll)
{
    reducer_answer(roll->asking, &roll->answer);
    DL_DELETE(roll->all->open, roll);
    watch_destroy(roll->sampler);
    free(roll);
}

static void sample(roll_t *roll)
{
    platform_t *platform = roll->all->daemon->platform;
    double now = loop_now(platform_loop(platform));
    for (rank_report_t *rank = roll->answer.ranks;
         rank < roll->answer.ranks + roll->answer.rank_count; rank++) {
        usage_t usage = rank->pid ? platform_measure(platform, rank->pid) : (usage_t){0};
        if (rank->usage.activity && usage.cpu_seconds > rank->usage.cpu_seconds)
            usage.cpu_percent = (uint32_t) (100 * (usage.cpu_seconds - rank->usage.cpu_seconds) /
                                                (now - roll->sampled_at) +
                                            0.5);
        rank->usage = usage;
    }
    roll->sampled_at = now;
}

static void on_sampler(void *roll)
{
    sample(roll);
    conclude(roll);
}

static void note_if_stuck(roll_answer_t *answer, const local_job_t *job, uint32_t self)
{
    const char *path = local_job_stuck_path(job);
    if (!path)
        return;
    stuck_report_t *stuck = APPEND(answer->stuck, answer->stuck_count);
    *stuck = (stuck_report_t){.job = local_job_description(job)->id, .path = xstrdup(path)};
    *APPEND(stuck->daemons, stuck->daemon_count) = self;
}

static roll_answer_t describe_host(const daemon_parts_t *daemon)
{
    roll_answer_t answer = {0};
    for (const local_job_t *job = NULL; (job = job_table_next(daemon->jobs, job));) {
        const roster_t *roster = &local_job_description(job)->roster;
        note_if_stuck(&answer, job, daemon->self);
        for (uint32_t i = 0; i < roster_count(roster, daemon->self); i++)
            *APPEND(answer.ranks, answer.rank_count) =
                local_job_describe_rank(job, roster_ranks(roster, daemon->self)[i]);
    }
    fences_describe(daemon->fences, &answer);
    pmi_describe_waits(daemon->pmi, &answer);
    return answer;
}

static void answer_roll_call(void *context, asking_t asking, const void *question)
{
    roll_calls_t *all = context;
    roll_t *roll = NEW(roll_t);
    *roll = (roll_t){.all = all,
                     .asking = asking,
                     .answer = describe_host(all->daemon),
                     .sampler = watch_timer(all->daemon->loop, on_sampler, roll)};
    DL_APPEND(all->open, roll);
    if (((const roll_call_t *) question)->with_usage && roll->answer.rank_count > 0) {
        sample(roll);
        timer_set(roll->sampler, SAMPLE_SECONDS);
    } else {
        conclude(roll);
    }
}

static void answer_tally(void *context, asking_t asking, const void *question)
{
    const daemon_parts_t *daemon = ((const roll_calls_t *) context)->daemon;
    roll_answer_t roll = describe_host(daemon);
    tally_t tally = {.has_open_fence = roll.fence_count > 0 || roll.local_wait_count > 0};
    for (size_t i = 0; i < roll.rank_count; i++)
        tally_add_joined(&tally, roll.ranks[i].proc.job, roll.ranks[i].has_joined);
    payload_clear(&roll_call_question.answer, &roll);
    reducer_answer(asking, &tally);
}

roll_calls_t *roll_calls_create(const daemon_parts_t *daemon)
{
    roll_calls_t *all = xmemdup(&(roll_calls_t){.daemon = daemon}, sizeof *all);
    reducer_respond(daemon->reducer, &roll_call_question, answer_roll_call, all);
    reducer_respond(daemon->reducer, &tally_question, answer_tally, all);
    return all;
}

void roll_calls_destroy(roll_calls_t *all)
{
    roll_t *roll, *next;
    DL_FOREACH_SAFE (all->open, roll, next)
        conclude(roll);
    free(all);
}
