#include "orte/daemon/answers.h"

enum { MOST_STACKS = 32 };

struct answers {
    platform_t *platform;
    fleet_t *fleet;
    uint32_t self;
    services_t *services;
    reducer_t *reducer;
    uint32_t hosts_question; /* the latest, as it may be asked again */
};

/* An answer to a roll call, which may be waiting for stacks. */
typedef struct {
    reducer_t *reducer;
    uint32_t question;
    answer_t answer;
    size_t pending;
} roll_t;

typedef struct {
    roll_t *roll;
    size_t index;
} stack_request_t;

static void count_down(roll_t *roll)
{
    if (--roll->pending > 0)
        return;
    reducer_contribute(roll->reducer, roll->question, &roll->answer);
    free(roll);
}

static void on_stack(void *context, const char *frames)
{
    stack_request_t *request = context;
    request->roll->answer.ranks[request->index].stack = xstrdup(frames);
    count_down(request->roll);
    free(request);
}

static void describe_ranks(const answers_t *answers, const local_job_t *job, bool with_stacks,
                           roll_t *roll)
{
    const roster_t *roster = &local_job_description(job)->roster;
    for (uint32_t i = 0; i < roster_count(roster, answers->self); i++) {
        rank_report_t rank = local_job_describe_rank(job, roster_ranks(roster, answers->self)[i]);
        *APPEND(roll->answer.ranks, roll->answer.rank_count) = rank;
        if (with_stacks && i < MOST_STACKS && rank.pid) {
            roll->pending++;
            platform_take_stack(answers->platform, rank.pid, on_stack,
                                xmemdup(&(stack_request_t){roll, roll->answer.rank_count - 1},
                                        sizeof(stack_request_t)));
        }
    }
}

static void answer_roll_call(const answers_t *answers, uint32_t id, uint32_t stacks_of)
{
    roll_t *roll = xmemdup(&(roll_t){answers->reducer, id, .pending = 1}, sizeof *roll);
    for (const local_job_t *job = NULL;
         (job = job_table_next(services_jobs(answers->services), job));)
        describe_ranks(answers, job, local_job_description(job)->id == stacks_of, roll);
    fences_describe(services_fences(answers->services), &roll->answer);
    count_down(roll);
}

static void on_hosts_shared(void *context)
{
    const answers_t *answers = context;
    reducer_contribute(answers->reducer, answers->hosts_question, &(answer_t){0});
}

static void share_hosts(answers_t *answers, uint32_t id)
{
    collectives_t *collectives = services_collectives(answers->services);
    bool is_first = answers->hosts_question == 0;
    answers->hosts_question = id;
    if (is_first)
        collectives_share_hosts(collectives, answers->fleet, on_hosts_shared, answers);
    else if (!collectives_are_sharing_hosts(collectives))
        on_hosts_shared(answers);
}

static void on_question(void *context, uint32_t id, const question_t *question)
{
    answers_t *answers = context;
    if (question->kind == QUESTION_ROLL_CALL) {
        answer_roll_call(answers, id, question->stacks_of);
    } else if (question->kind == QUESTION_HOSTS) {
        share_hosts(answers, id);
    } else {
        answer_t answer = {0};
        if (answers->self != DAEMON_HEAD || question->head_has_ranks)
            platform_survey(answers->platform, question, &answer);
        reducer_contribute(answers->reducer, id, &answer);
    }
}

answers_t *answers_create(platform_t *platform, overlay_t *overlay, fleet_t *fleet,
                          services_t *services)
{
    answers_t *answers = NEW(answers_t);
    *answers = (answers_t){platform, fleet, overlay_self(overlay), services,
                           .reducer = reducer_create(overlay, on_question, answers)};
    return answers;
}

void answers_destroy(answers_t *answers)
{
    reducer_destroy(answers->reducer);
    free(answers);
}

reducer_t *answers_reducer(const answers_t *answers)
{
    return answers->reducer;
}
