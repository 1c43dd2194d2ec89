#include "orte/features/attach/head.h"

void attachment_pass_on(const attachment_t *attachment, const jobs_t *jobs,
                        const message_t *message)
{
    const running_job_t *job = jobs_find(jobs, attachment->job);
    message_t order = *message;
    order.request = attachment->client;
    if (job)
        job_tell(job, attachment->daemon, order);
}

bool attachment_open(attachment_t *attachment, const jobs_t *jobs, uint32_t client,
                     const attach_t *request, problem_t *problem)
{
    const running_job_t *job = jobs_next(jobs, NULL, NULL);
    while (job && (job->owner->session != request->session || job->number != request->job_number))
        job = jobs_next(jobs, NULL, job);
    if (!job)
        return fail_with(problem, STATUS_RUNTIME, "that job is not running");
    const map_t *map = &job->description->map;
    if (request->rank >= map->size)
        return refuse(problem, "there is no rank %u; the ranks are 0-%u", request->rank,
                      map->size - 1);
    if (!job_is_busy_on(job, map->host[request->rank]))
        return fail_with(problem, STATUS_RUNTIME, "that rank is not running");
    *attachment = (attachment_t){client, job->description->id, map->host[request->rank]};
    attachment_pass_on(attachment, jobs, &(message_t){MSG_ATTACH, .attach = *request});
    return true;
}
