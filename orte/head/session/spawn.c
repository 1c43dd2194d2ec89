#include "orte/head/session/spawn.h"

#include "opal/sys/files.h"
#include "orte/job/hostfile.h"
#include "orte/rmaps/rmaps.h"

#include <sys/stat.h>

struct spawns {
    const head_parts_t *head;
    const owner_t *owner;
    segment_t placement; /* for rmaps_base_inherit: the options that spawned jobs take over */
    spawn_fn *ready;
    void *context;
};

/* A spawn whose host files are being read. */
typedef struct {
    job_spec_t spec;
    spawner_t spawner;
    problem_t problem;
} reading_t;

void spawn_refuse(overlay_t *overlay, const owner_t *owner, const spawner_t *spawner,
                  const char *why)
{
    connection_tell(owner->connection, "rank %u cannot spawn: %s", spawner->proc.rank, why);
    overlay_reply(overlay, spawner->requester, &(reply_t){.status = REPLY_FAILED});
}

/* Fills in what the segment leaves unsaid. */
static void inherit_placement(segment_t *segment, const segment_t *first)
{
    default_text(&segment->map_by, first->map_by);
    default_text(&segment->rank_by, first->rank_by);
    default_text(&segment->bind_to, first->bind_to);
    segment->per_host = segment->per_host ? segment->per_host : first->per_host;
    segment->width = segment->width ? segment->width : first->width;
    segment->no_local |= first->no_local;
}

/* A segment's folder is the spawning rank's current one, unless an info key has chosen another. */
static void inherit_program(segment_t *segment, const program_t *parent, bool takes_share)
{
    program_t *program = &segment->program;
    env_inherit(&program->env, &parent->env);
    char *wdir = program->wdir ? absolute_path(parent->wdir, program->wdir) : NULL;
    replace_text(&program->wdir, wdir ? wdir : parent->wdir);
    free(wdir);
    char *hostfile =
        segment->hostfile
            ? absolute_path(program->wdir_given ? parent->wdir : program->wdir, segment->hostfile)
            : NULL;
    free(segment->hostfile);
    segment->hostfile = hostfile;
    if (!takes_share && !segment->bind_to && !segment->map_by)
        segment->bind_to = xstrdup("none");
}

/* Returns whether the job spec names a host file. */
static bool inherit(const spawns_t *spawns, job_spec_t *spec, const running_job_t *job,
                    uint32_t rank)
{
    const map_t *map = &job->description->map;
    /* Except among standing daemons, the first job's shares cover every core. */
    bool takes_share = spawns->head->fleet->standing && *map_cpus(map, rank), has_file = false;
    spec->oversubscribe = job->may_oversubscribe;
    spec->wraps = job->wraps;
    for (size_t i = 0; i < spec->segment_count; i++) {
        inherit_placement(&spec->segments[i], &spawns->placement);
        inherit_program(&spec->segments[i], &job->description->programs[map->program[rank]],
                        takes_share);
        has_file |= spec->segments[i].hostfile != NULL;
    }
    return has_file;
}

/* A pipe would keep the rank waiting for ever. */
static bool read_hostfile(segment_t *segment, problem_t *problem)
{
    struct stat status;
    call_note_path(segment->hostfile);
    return stat(segment->hostfile, &status) != 0 || S_ISREG(status.st_mode)
               ? hostfile_read(segment->hostfile, &segment->hosts, problem)
               : refuse(problem, "the host file %s is not a regular file", segment->hostfile);
}

static void read_hostfiles(void *data)
{
    reading_t *reading = data;
    for (size_t i = 0; i < reading->spec.segment_count; i++)
        if (reading->spec.segments[i].hostfile &&
            !read_hostfile(&reading->spec.segments[i], &reading->problem))
            return;
}

static void on_read(void *owner, void *data)
{
    const spawns_t *spawns = owner;
    reading_t *reading = data;
    if (reading->problem.status)
        spawn_refuse(spawns->head->overlay, spawns->owner, &reading->spawner,
                     reading->problem.text);
    else if (jobs_find(spawns->head->jobs, reading->spawner.proc.job))
        spawns->ready(spawns->context, &reading->spec, reading->spawner);
}

static void release_reading(void *data)
{
    job_spec_clear(&((reading_t *) data)->spec);
    free(data);
}

static void on_spawn(void *context, message_t *message)
{
    static const call_type_t reader = {
        .work = read_hostfiles, .done = on_read, .release = release_reading};
    spawns_t *spawns = context;
    const running_job_t *job = jobs_find(spawns->head->jobs, message->job);
    spawner_t spawner = {{message->job, message->spawn.rank}, requester_of(message)};
    job_spec_t *spec = &message->spawn.spec;
    problem_t problem;
    if (spawns->owner->is_ending)
        return;
    if (spawner.proc.rank >= job->description->map.size) {
        spawn_refuse(spawns->head->overlay, spawns->owner, &spawner, "there is no such rank");
    } else if (!inherit(spawns, spec, job, spawner.proc.rank)) {
        spawns->ready(spawns->context, spec, spawner);
    } else {
        reading_t *reading =
            xmemdup(&(reading_t){.spec = *spec, .spawner = spawner}, sizeof *reading);
        *spec = (job_spec_t){0};
        if (!file_calls_start(spawns->owner->file_calls, &reader, reading, spawns, &problem))
            spawn_refuse(spawns->head->overlay, spawns->owner, &spawner, problem.text);
    }
}

spawns_t *spawns_create(const head_parts_t *head, const owner_t *owner, const job_spec_t *first,
                        spawn_fn *ready, void *context)
{
    static const handler_t messages[] = {{MSG_SPAWN, on_spawn}, {0}};
    spawns_t *spawns =
        xmemdup(&(spawns_t){.head = head, .owner = owner, .ready = ready, .context = context},
                sizeof *spawns);
    if (rmaps_is_inherited(first, first->segments))
        inherit_placement(&spawns->placement, first->segments);
    dispatcher_add(owner->reports, messages, spawns);
    return spawns;
}

void spawns_destroy(spawns_t *spawns)
{
    segment_clear(&spawns->placement);
    free(spawns);
}
