#include "orte/job/request.h"

#include "opal/util/bounds.h"

void program_clear(program_t *program)
{
    strv_clear(&program->argv);
    strv_clear(&program->env);
    free(program->path);
    free(program->pset);
    free(program->wdir);
}

void program_pack(packer_t *out, const program_t *program)
{
    pack_strv(out, &program->argv);
    pack_strv(out, &program->env);
    pack_text(out, program->wdir);
    pack_u8(out, program->wdir_given);
    pack_text(out, program->path);
    pack_text(out, program->pset);
}

void program_unpack(unpacker_t *in, program_t *program)
{
    program->argv = unpack_strv(in);
    program->env = unpack_strv(in);
    program->wdir = unpack_optional_text(in);
    program->wdir_given = unpack_u8(in);
    program->path = unpack_optional_text(in);
    program->pset = unpack_optional_text(in);
    in->failed |= program->argv.count == 0;
}

void segment_clear(segment_t *segment)
{
    program_clear(&segment->program);
    hosts_clear(&segment->hosts);
    free(segment->hostfile);
    free(segment->map_by);
    free(segment->rank_by);
    free(segment->bind_to);
    free(segment->cpu_set);
}

static void segment_pack(packer_t *out, const segment_t *segment)
{
    program_pack(out, &segment->program);
    pack_u32(out, segment->count);
    pack_u32(out, segment->per_host);
    pack_u32(out, segment->width);
    pack_u32(out, segment->gpus_per_rank);
    pack_u8(out, segment->no_local);
    hosts_pack(out, &segment->hosts);
    pack_text(out, segment->hostfile);
    pack_text(out, segment->map_by);
    pack_text(out, segment->rank_by);
    pack_text(out, segment->bind_to);
    pack_text(out, segment->cpu_set);
}

static void segment_unpack(unpacker_t *in, segment_t *segment)
{
    program_unpack(in, &segment->program);
    segment->count = unpack_below(in, MAX_RANKS + 1);
    segment->per_host = unpack_below(in, MAX_RANKS + 1);
    segment->width = unpack_below(in, MAX_RANKS + 1);
    segment->gpus_per_rank = unpack_below(in, MAX_RANKS + 1);
    segment->no_local = unpack_u8(in);
    hosts_unpack(in, &segment->hosts);
    segment->hostfile = unpack_optional_text(in);
    segment->map_by = unpack_optional_text(in);
    segment->rank_by = unpack_optional_text(in);
    segment->bind_to = unpack_optional_text(in);
    segment->cpu_set = unpack_optional_text(in);
}

void request_clear(request_t *request)
{
    for (size_t i = 0; i < request->segment_count; i++)
        segment_clear(&request->segments[i]);
    for (size_t i = 0; i < request->pin_count; i++) {
        free(request->pins[i].host);
        free(request->pins[i].cores);
    }
    free(request->segments);
    free(request->pins);
    strv_clear(&request->preput);
    *request = (request_t){0};
}

void request_pack(packer_t *out, const request_t *request)
{
    pack_u32(out, (uint32_t) request->segment_count);
    for (size_t i = 0; i < request->segment_count; i++)
        segment_pack(out, &request->segments[i]);
    pack_u32(out, (uint32_t) request->pin_count);
    for (size_t i = 0; i < request->pin_count; i++) {
        pack_text(out, request->pins[i].host);
        pack_text(out, request->pins[i].cores);
    }
    pack_u8(out, request->oversubscribe);
    pack_u8(out, request->never_oversubscribe);
    pack_u8(out, request->hwthread_cpus);
    pack_u8(out, request->wraps);
    pack_strv(out, &request->preput);
}

void request_unpack(unpacker_t *in, request_t *request)
{
    for (uint32_t count = unpack_count(in, 32); count > 0; count--)
        segment_unpack(in, APPEND(request->segments, request->segment_count));
    for (uint32_t count = unpack_count(in, 10); count > 0; count--) {
        pin_t *pin = APPEND(request->pins, request->pin_count);
        pin->host = xstrdup(unpack_text(in));
        pin->cores = xstrdup(unpack_text(in));
    }
    request->oversubscribe = unpack_u8(in);
    request->never_oversubscribe = unpack_u8(in);
    request->hwthread_cpus = unpack_u8(in);
    request->wraps = unpack_u8(in);
    request->preput = unpack_strv(in);
    in->failed |= request->segment_count == 0;
}
