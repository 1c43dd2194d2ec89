#include "orte/job/request.h"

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

void code_request(codec_t *codec, request_t *request)
{
    CODE_ARRAY(codec, request->segments, request->segment_count, code_segment);
    CODE_ARRAY(codec, request->pins, request->pin_count, code_pin);
    code_bool(codec, &request->oversubscribe);
    code_bool(codec, &request->never_oversubscribe);
    code_bool(codec, &request->hwthread_cpus);
    code_bool(codec, &request->passes_on_placement);
    code_bool(codec, &request->is_sequential);
    code_bool(codec, &request->wraps);
    code_strv(codec, &request->preput);
    code_require(codec, request->segment_count > 0);
}

void request_clear(request_t *request)
{
    code_request(RELEASER, request);
    *request = (request_t){0};
}

request_t request_copy(const request_t *request)
{
    codec_t encoder = {.mode = ENCODING};
    request_t copy = {0};
    code_request(&encoder, (request_t *) request);
    code_request(&(codec_t){.mode = DECODING, .in.rest = span_of(encoder.out.bytes)}, &copy);
    bytes_unref(encoder.out.bytes);
    return copy;
}

void request_fix_counts(request_t *request, const map_t *map)
{
    for (size_t i = 0; i < request->segment_count; i++)
        request->segments[i].count = 0;
    for (uint32_t rank = 0; rank < map->size; rank++)
        request->segments[map->program[rank]].count++;
}
