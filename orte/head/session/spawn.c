#include "orte/head/session/spawn.h"

#include <sys/stat.h>

#include "opal/util/files.h"
#include "opal/util/text.h"
#include "orte/job/hostfile.h"

static void inherit(segment_t *segment, const program_t *parent, bool takes_share)
{
    program_t *program = &segment->program;
    env_inherit(&program->env, &parent->env);
    program->is_preloaded =
        parent->is_preloaded && same_text(program->argv.items[0], parent->argv.items[0]);
    program->starts_among_preloads = parent->starts_among_preloads && !program->wdir_given;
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
    struct stat status; /* reading a pipe would stop every job of the head */
    bool ok = stat(path, &status) != 0 || S_ISREG(status.st_mode)
                  ? hostfile_read(path, &segment->hosts, problem)
                  : refuse(problem, "the host file %s is not a regular file", path);
    free(path);
    return ok;
}

bool spawn_complete(request_t *request, const running_job_t *job, uint32_t rank, bool is_standing,
                    problem_t *problem)
{
    const map_t *map = &job->description->map;
    const program_t *parent = &job->description->programs[map->program[rank]];
    /* Except among standing daemons, the first job's shares cover every core. */
    bool takes_share = is_standing && *map_cpus(map, rank);
    request->oversubscribe = job->may_oversubscribe;
    request->wraps = job->wraps;
    for (size_t i = 0; i < request->segment_count; i++) {
        inherit(&request->segments[i], parent, takes_share);
        if (!read_hostfile(&request->segments[i], parent, problem))
            return false;
    }
    return true;
}

void spawn_refuse(overlay_t *overlay, const owner_t *owner, const spawner_t *spawner,
                  const char *why)
{
    connection_tell(owner->connection, "rank %u cannot spawn: %s", spawner->proc.rank, why);
    overlay_reply(overlay, spawner->requester, &(reply_t){.status = REPLY_FAILED});
}

void spawn_inherit_placement(segment_t *segment, const segment_t *first)
{
    default_text(&segment->map_by, first->map_by);
    default_text(&segment->rank_by, first->rank_by);
    default_text(&segment->bind_to, first->bind_to);
    segment->per_host = segment->per_host ? segment->per_host : first->per_host;
    segment->width = segment->width ? segment->width : first->width;
    segment->no_local |= first->no_local;
}
