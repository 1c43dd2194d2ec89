#include "orte/job/spec.h"

#include "opal/util/bounds.h"

void code_program(codec_t *codec, program_t *program)
{
    code_strv(codec, &program->argv);
    code_strv(codec, &program->env);
    code_string(codec, &program->wdir);
    code_bool(codec, &program->wdir_given);
    code_bool(codec, &program->is_preloaded);
    code_bool(codec, &program->starts_among_preloads);
    code_string(codec, &program->path);
    code_string(codec, &program->pset);
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a codec keeps its mode */
    code_require(codec, program->argv.count > 0);
}

static void code_segment(codec_t *codec, segment_t *segment)
{
    code_program(codec, &segment->program);
    code_below(codec, &segment->count, MAX_RANKS + 1);
    code_below(codec, &segment->per_host, MAX_RANKS + 1);
    code_below(codec, &segment->width, MAX_RANKS + 1);
    code_below(codec, &segment->gpus_per_rank, MAX_RANKS + 1);
    code_bool(codec, &segment->no_local);
    code_hosts(codec, &segment->hosts);
    code_string(codec, &segment->hostfile);
    code_string(codec, &segment->soft);
    code_string(codec, &segment->map_by);
    code_string(codec, &segment->rank_by);
    code_string(codec, &segment->bind_to);
    code_string(codec, &segment->cpu_set);
}

void segment_clear(segment_t *segment)
{
    code_segment(RELEASER, segment);
}

static void code_pin(codec_t *codec, pin_t *pin)
{
    code_required_string(codec, &pin->host);
    code_required_string(codec, &pin->cores);
}

void code_job_spec(codec_t *codec, job_spec_t *spec)
{
    CODE_ARRAY(codec, spec->segments, spec->segment_count, code_segment);
    CODE_ARRAY(codec, spec->pins, spec->pin_count, code_pin);
    code_bool(codec, &spec->oversubscribe);
    code_bool(codec, &spec->never_oversubscribe);
    code_bool(codec, &spec->hwthread_cpus);
    code_bool(codec, &spec->passes_on_placement);
    code_bool(codec, &spec->is_sequential);
    code_bool(codec, &spec->wraps);
    code_strv(codec, &spec->preput);
    code_require(codec, spec->segment_count > 0);
}

void job_spec_clear(job_spec_t *spec)
{
    code_job_spec(RELEASER, spec);
    idset_clear(&spec->restart.homes);
    idset_clear(&spec->restart.avoided);
    *spec = (job_spec_t){0};
}

job_spec_t job_spec_copy(const job_spec_t *spec)
{
    job_spec_t copy = {0};
    CODE_COPY(code_job_spec, job_spec_t, &copy, spec);
    return copy;
}

void job_spec_fix_counts(job_spec_t *spec, const map_t *map)
{
    for (size_t i = 0; i < spec->segment_count; i++)
        spec->segments[i].count = 0;
    for (uint32_t rank = 0; rank < map->size; rank++)
        spec->segments[map->program[rank]].count++;
}
