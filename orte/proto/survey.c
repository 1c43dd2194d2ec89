#include "orte/proto/survey.h"

static void code_survey(codec_t *codec, void *value)
{
    survey_t *survey = value;
    CODE_ENUM(codec, survey->detail, DETAIL_GPUS + 1);
    code_strv(codec, &survey->gpu_overrides);
    code_strv(codec, &survey->launch_host_env);
}

static void code_topology(codec_t *codec, surveyed_topology_t *topology)
{
    code_u64(codec, &topology->signature);
    code_required_string(codec, &topology->xml);
}

static void code_surveyed_host(codec_t *codec, surveyed_host_t *host)
{
    code_host(codec, &host->daemon);
    code_u64(codec, &host->signature);
    code_bytes(codec, &host->gpus);
}

static void code_survey_answer(codec_t *codec, void *value)
{
    survey_answer_t *answer = value;
    CODE_ARRAY(codec, answer->topologies, answer->topology_count, code_topology);
    CODE_ARRAY(codec, answer->hosts, answer->host_count, code_surveyed_host);
}

static void merge_topology(survey_answer_t *whole, surveyed_topology_t *topology)
{
    for (size_t i = 0; i < whole->topology_count; i++)
        if (whole->topologies[i].signature == topology->signature)
            return;
    *APPEND(whole->topologies, whole->topology_count) = *topology;
    topology->xml = NULL;
}

static void merge(void *whole, void *part)
{
    survey_answer_t *to = whole, *from = part;
    MOVE_ALL(to->hosts, to->host_count, from->hosts, from->host_count);
    for (size_t i = 0; i < from->topology_count; i++)
        merge_topology(to, &from->topologies[i]);
}

const question_type_t survey_question = {.name = "survey",
                                         .question = PAYLOAD(survey_t, code_survey),
                                         .answer = PAYLOAD(survey_answer_t, code_survey_answer),
                                         .merge = merge};
