#include "orte/daemon/roll_calls.h"

#include "opal/util/containers.h"

/* CPU use is measured over this time. The kernel counts it in hundredths of a second. */
#define SAMPLE_SECONDS 0.2

/* An answer in the making. */
typedef struct roll {
    roll_calls_t *all; /* NULL once that has gone, and only the stacks are awaited */
    uint32_t id;
    question_t question; /* without its lists */
    answer_t answer;
    watch_t *sampler;
    double sampled_at;
    size_t *traced; /* into the answer's ranks */
    size_t traced_count;
    struct roll *prev, *next;
} roll_t;

struct roll_calls {
    platform_t *platform;
    uint32_t self;
    services_t *services;
    reducer_t *reducer;
    roll_t *open;
};

static void roll_destroy(roll_t *roll)
{
    if (roll->all)
        DL_DELETE(roll->all->open, roll);
    answer_clear(&roll->answer);
    watch_destroy(roll->sampler);
    free(roll->traced);
    free(roll);
}

static void conclude(roll_t *roll)
{
    if (roll->all)
        reducer_contribute(roll->all->reducer, roll->id, &roll->answer);
    roll_destroy(roll);
}

/* All of a job's ranks here are in its fence, so one tells for all. */
static void note_finalizing(answer_t *answer, uint32_t job, const char *stack)
{
    const char *word = strcasestr(stack, "finalize"); /* each language spells it otherwise */
    bool is_finalizing = word && word < stack + strcspn(stack, "\t");
    for (size_t i = 0; is_finalizing && i < answer->rank_count; i++)
        answer->ranks[i].is_finalizing |=
            answer->ranks[i].proc.job == job && answer->ranks[i].state == RANK_JOINED;
}

static void on_stacks(void *context, const strv_t *stacks)
{
    roll_t *roll = context;
    for (size_t i = 0; i < roll->traced_count; i++) {
        rank_report_t *rank = &roll->answer.ranks[roll->traced[i]];
        if (roll->question.stacks_of)
            answer_add_stack(&roll->answer, rank->proc, stacks->items[i]);
        if (roll->all && fences_involve(services_fences(roll->all->services), rank->proc.job))
            note_finalizing(&roll->answer, rank->proc.job, stacks->items[i]);
    }
    conclude(roll);
}

static bool needs_stack(const roll_t *roll, const rank_report_t *rank)
{
    const services_t *services = roll->all->services;
    const local_job_t *job = job_table_find(services_jobs(services), rank->proc.job);
    uint32_t wanted = roll->question.stacks_of;
    if (!job || !rank->pid)
        return false;
    if (wanted)
        return wanted == EVERY_SESSION || wanted == local_job_description(job)->numbering.session;
    bool has_one =
        roll->traced_count > 0 &&
        roll->answer.ranks[roll->traced[roll->traced_count - 1]].proc.job == rank->proc.job;
    return roll->question.with_usage && !has_one &&
           fences_involve(services_fences(services), rank->proc.job);
}

/* Half of the head's patience is left for the way back. */
static void take_stacks(roll_t *roll)
{
    uint32_t *pids = NEW_ARRAY(uint32_t, roll->answer.rank_count);
    for (size_t i = 0; i < roll->answer.rank_count; i++) {
        if (needs_stack(roll, &roll->answer.ranks[i])) {
            pids[roll->traced_count] = roll->answer.ranks[i].pid;
            *APPEND(roll->traced, roll->traced_count) = i;
        }
    }
    if (roll->traced_count > 0)
        platform_take_stacks(roll->all->platform, pids, roll->traced_count,
                             roll->question.seconds / 2, on_stacks, roll);
    else
        conclude(roll);
    free(pids);
}

static void sample(roll_t *roll)
{
    platform_t *platform = roll->all->platform;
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
    take_stacks(roll);
}

void roll_calls_answer(roll_calls_t *all, uint32_t id, const question_t *question)
{
    roll_t *roll = NEW(roll_t);
    *roll = (roll_t){all,
                     id,
                     {.seconds = question->seconds,
                      .with_usage = question->with_usage,
                      .stacks_of = question->stacks_of},
                     .sampler = watch_timer(platform_loop(all->platform), on_sampler, roll)};
    DL_APPEND(all->open, roll);
    for (const local_job_t *job = NULL;
         (job = job_table_next(services_jobs(all->services), job));) {
        const roster_t *roster = &local_job_description(job)->roster;
        for (uint32_t i = 0; i < roster_count(roster, all->self); i++)
            *APPEND(roll->answer.ranks, roll->answer.rank_count) =
                local_job_describe_rank(job, roster_ranks(roster, all->self)[i]);
    }
    fences_describe(services_fences(all->services), &roll->answer);
    if (question->with_usage && roll->answer.rank_count > 0) {
        sample(roll);
        timer_set(roll->sampler, SAMPLE_SECONDS);
    } else {
        take_stacks(roll);
    }
}

roll_calls_t *roll_calls_create(platform_t *platform, uint32_t self, services_t *services,
                                reducer_t *reducer)
{
    return xmemdup(&(roll_calls_t){platform, self, services, .reducer = reducer},
                   sizeof(roll_calls_t));
}

void roll_calls_destroy(roll_calls_t *all)
{
    roll_t *roll, *next;
    DL_FOREACH_SAFE (all->open, roll, next) {
        roll->all = NULL;
        if (roll->traced_count == 0)
            roll_destroy(roll);
    }
    free(all);
}
