/* A rank's request for another job, completed with what that job inherits from the rank's own. */
#include "opal/util/files.h"
#include "orte/head/state.h"
#include "orte/job/hostfile.h"

static void inherit(segment_t *segment, const program_t *parent, bool takes_share)
{
    program_t *program = &segment->program;
    env_inherit(&program->env, &parent->env);
    char *wdir = program->wdir ? absolute_path(parent->wdir, program->wdir) : NULL;
    replace_text(&program->wdir, wdir ? wdir : parent->wdir);
    free(wdir);
    if (!takes_share && !segment->bind_to && !segment->map_by)
        segment->bind_to = xstrdup("none");
}

/* A segment's folder is the spawning rank's current one, unless an info key has chosen another. */
static bool read_hostfile(segment_t *segment, const program_t *parent, problem_t *problem)
{
    if (!segment->hostfile)
        return true;
    const program_t *program = &segment->program;
    char *path =
        absolute_path(program->wdir_given ? parent->wdir : program->wdir, segment->hostfile);
    bool ok = hostfile_read(path, &segment->hosts, problem);
    free(path);
    return ok;
}

static bool complete(request_t *request, const head_job_t *job, uint32_t rank, problem_t *problem)
{
    const map_t *map = &job->job->map;
    const program_t *parent = &job->job->programs[map->program[rank]];
    /* Except among standing daemons, the first job's shares cover every core. */
    bool takes_share = job->session->head->plan->dvm_name && *map_cpus(map, rank);
    request->oversubscribe = job->may_oversubscribe;
    for (size_t i = 0; i < request->segment_count; i++) {
        inherit(&request->segments[i], parent, takes_share);
        if (!read_hostfile(&request->segments[i], parent, problem))
            return false;
    }
    return true;
}

void spawn_refuse(session_t *session, const spawner_t *spawner, const problem_t *why)
{
    session_tell(session, "rank %u cannot spawn: %s", spawner->proc.rank, why->text);
    head_reply(session->head, spawner->daemon, spawner->ticket, REPLY_FAILED, NULL);
}

void spawn_take_request(head_t *head, uint32_t daemon, unpacker_t *in)
{
    spawner_t spawner = {.daemon = daemon, .ticket = unpack_u32(in)};
    spawner.proc = proc_unpack(in);
    request_t request = {0};
    request_unpack(in, &request);
    const head_job_t *job = job_find(head, spawner.proc.job);
    problem_t problem;
    if (in->failed || !job || spawner.proc.rank >= job->job->map.size)
        head_reply(head, daemon, spawner.ticket, REPLY_FAILED, NULL);
    else if (!complete(&request, job, spawner.proc.rank, &problem))
        spawn_refuse(job->session, &spawner, &problem);
    else if (!job->session->ending)
        order_add(job->session, &request, spawner);
    request_clear(&request);
}
