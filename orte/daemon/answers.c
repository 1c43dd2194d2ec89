#include "orte/daemon/answers.h"

#include "orte/daemon/health.h"
#include "orte/daemon/roll_calls.h"
#include "orte/daemon/trials.h"

struct answers {
    platform_t *platform;
    fleet_t *fleet;
    uint32_t self;
    services_t *services;
    reducer_t *reducer;
    roll_calls_t *roll_calls;
    health_t *health;
    trials_t *trials;
    uint32_t hosts_question; /* the latest, as it may be asked again */
};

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
        roll_calls_answer(answers->roll_calls, id, question);
    } else if (question->kind == QUESTION_HEALTH) {
        health_answer(answers->health, id, question);
    } else if (question->kind == QUESTION_TRIAL) {
        trials_answer(answers->trials, id, question);
    } else if (question->kind == QUESTION_HOSTS) {
        share_hosts(answers, id);
    } else {
        answer_t answer = {0};
        if (question->kind == QUESTION_FILES || question->kind == QUESTION_REMOVAL)
            platform_answer_for_files(answers->platform, question, &answer);
        else if (question->kind == QUESTION_PORT)
            platform_find_port(answers->platform, &answer);
        else if (answers->self != DAEMON_HEAD || question->head_has_ranks)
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
    answers->roll_calls = roll_calls_create(platform, answers->self, services, answers->reducer);
    answers->health =
        health_create(platform, overlay, services_dataplane(services), answers->reducer);
    answers->trials = trials_create(platform, overlay, services, answers->reducer);
    return answers;
}

void answers_destroy(answers_t *answers)
{
    roll_calls_destroy(answers->roll_calls);
    health_destroy(answers->health);
    trials_destroy(answers->trials);
    reducer_destroy(answers->reducer);
    free(answers);
}

reducer_t *answers_reducer(const answers_t *answers)
{
    return answers->reducer;
}
