/* A rank's request for another job, completed with what that job inherits from the rank's own. */
#include "opal/util/files.h"
#include "orte/head/state.h"

static void inherit(segment_t *segment, const program_t *parent, bool takes_share)
{
    program_t *program = &segment->program;
    strv_t env = {0};
    strv_extend(&env, parent->env.items);
    env_merge(&env, &program->env);
    strv_clear(&program->env);
    program->env = env;
    char *wdir = program->wdir ? absolute_path(parent->wdir, program->wdir) : NULL;
    replace_text(&program->wdir, wdir ? wdir : parent->wdir);
    free(wdir);
    if (!takes_share && !segment->bind_to && !segment->map_by)
        segment->bind_to = xstrdup("none");
}

void spawn_take_request(head_t *head, uint32_t asker, unpacker_t *in)
{
    uint32_t ticket = unpack_u32(in);
    proc_t parent = proc_unpack(in);
    request_t request = {0};
    request_unpack(in, &request);
    const head_job_t *job = job_find(head, parent.job);
    if (in->failed || !job || parent.rank >= job->job->map.size) {
        head_reply(head, asker, ticket, REPLY_FAILED, NULL);
    } else if (!job->session->ending) {
        /* Except among standing daemons, the first job's shares cover every core. */
        bool takes_share = head->plan->dvm_name && *map_cpus(&job->job->map, parent.rank);
        for (size_t i = 0; i < request.segment_count; i++)
            inherit(&request.segments[i], &job->job->programs[job->job->map.program[parent.rank]],
                    takes_share);
        request.oversubscribe = job->may_oversubscribe;
        order_add(job->session, &request, parent, asker)->ticket = ticket;
    }
    request_clear(&request);
}
