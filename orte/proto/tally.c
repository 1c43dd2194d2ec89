#include "orte/proto/tally.h"

static job_tally_t *find(const tally_t *tally, uint32_t job)
{
    for (size_t i = 0; i < tally->job_count; i++)
        if (tally->jobs[i].job == job)
            return &tally->jobs[i];
    return NULL;
}

void tally_add_joined(tally_t *tally, uint32_t job, uint32_t count)
{
    job_tally_t *known = find(tally, job);
    if (known)
        known->joined += count;
    else if (count > 0)
        *APPEND(tally->jobs, tally->job_count) = (job_tally_t){.job = job, .joined = count};
}

uint32_t tally_joined(const tally_t *tally, uint32_t job)
{
    const job_tally_t *known = find(tally, job);
    return known ? known->joined : 0;
}

static void code_job_tally(codec_t *codec, job_tally_t *job)
{
    code_u32(codec, &job->job);
    code_u32(codec, &job->joined);
}

static void code_tally(codec_t *codec, void *value)
{
    tally_t *tally = value;
    CODE_ARRAY(codec, tally->jobs, tally->job_count, code_job_tally);
    code_bool(codec, &tally->has_open_fence);
}

static void merge(void *whole, void *part)
{
    tally_t *to = whole;
    const tally_t *from = part;
    for (size_t i = 0; i < from->job_count; i++)
        tally_add_joined(to, from->jobs[i].job, from->jobs[i].joined);
    to->has_open_fence |= from->has_open_fence;
}

const question_type_t tally_question = {
    .name = "tally", .answer = PAYLOAD(tally_t, code_tally), .merge = merge};
