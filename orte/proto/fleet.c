#include "orte/proto/fleet.h"

#include "opal/util/bounds.h"
#include "opal/util/hostlist.h"
#include "opal/util/idset.h"
#include "opal/util/text.h"

static void code_traits(codec_t *codec, daemon_traits_t *traits)
{
    code_bool(codec, &traits->are_tasks);
    code_bool(codec, &traits->inherit_limits);
    code_bool(codec, &traits->lack_supervisors);
    code_bool(codec, &traits->have_own_stderr);
    code_bool(codec, &traits->need_all_hosts);
    code_bool(codec, &traits->agent_passes_signals);
}

void code_fleet(codec_t *codec, fleet_t *fleet)
{
    if (codec->mode == RELEASING) {
        fleet_clear(fleet);
        return;
    }
    code_raw(codec, fleet->id.text, sizeof fleet->id.text - 1);
    code_raw(codec, &fleet->key, sizeof fleet->key);
    code_below(codec, &fleet->size, MAX_HOSTS + 2);
    code_below(codec, &fleet->radix, MAX_HOSTS + 2);
    code_below(codec, &fleet->vacancies, fleet->size);
    code_string(codec, &fleet->plm);
    code_traits(codec, &fleet->daemons);
    code_string(codec, &fleet->scheduler);
    code_below(codec, &fleet->launch_daemon, fleet->size);
    code_bool(codec, &fleet->head_has_ranks);
    code_string(codec, &fleet->grpcomm);
    code_string(codec, &fleet->all_grpcomm);
    CODE_ARRAY(codec, fleet->component_files, fleet->component_file_count, code_bytes);
    code_string(codec, &fleet->daemon_path);
    code_bool(codec, &fleet->standing);
    code_fleet_params(codec, &fleet->params);
    code_bool(codec, &fleet->only_relays);
    code_bool(codec, &fleet->verbose);
    code_strv(codec, &fleet->component_params);
    code_strv(codec, &fleet->ucx_variables);
    code_strv(codec, &fleet->ancestors);
    if (codec->mode == DECODING) {
        codec->in.failed |= fleet->radix == 0 || !fleet->grpcomm;
        fleet->hosts = NEW_ARRAY(fleet_host_t, codec->in.failed ? 0 : fleet->size);
        fleet->size = codec->in.failed ? 0 : fleet->size;
    }
}

static bool same_or_absent(const char *a, const char *b)
{
    return a && b ? same_text(a, b) : a == b;
}

static bool continues_run(const fleet_host_t *host)
{
    const fleet_host_t *previous = host - 1;
    char *expected = previous->name ? hostlist_successor(previous->name) : NULL;
    bool continues = expected && same_or_absent(host->name, expected) &&
                     host->port == previous->port && same_or_absent(host->user, previous->user) &&
                     same_or_absent(host->gpus, previous->gpus);
    free(expected);
    return continues;
}

bytes_t *fleet_encode_hosts(const fleet_t *fleet, uint32_t first, uint32_t count)
{
    packer_t out = {0};
    pack_u32(&out, first);
    for (uint32_t start = first, end; start < first + count; start = end) {
        const fleet_host_t *host = &fleet->hosts[start];
        for (end = start + 1; end < first + count && continues_run(&fleet->hosts[end]); end++)
            continue;
        pack_u32(&out, end - start);
        pack_text(&out, host->name);
        pack_text(&out, host->user);
        pack_u32(&out, host->port);
        pack_text(&out, host->gpus);
    }
    return packer_finish(&out);
}

static void host_clear(fleet_host_t *host)
{
    free(host->name);
    free(host->user);
    free(host->gpus);
    *host = (fleet_host_t){0};
}

static void decode_run(unpacker_t *in, fleet_host_t *hosts, uint32_t count)
{
    const char *name = unpack_text(in), *user = unpack_text(in);
    uint32_t port = unpack_u32(in);
    const char *gpus = unpack_text(in);
    in->failed |= count == 0 || strlen(name) > 2 * MAX_NAME_LENGTH;
    for (fleet_host_t *host = hosts; host < hosts + count && !in->failed; host++) {
        host_clear(host);
        if (host > hosts && host[-1].name)
            host->name = hostlist_successor(host[-1].name);
        else
            default_text(&host->name, name);
        default_text(&host->user, user);
        default_text(&host->gpus, gpus);
        host->port = port;
    }
}

bool fleet_decode_hosts(fleet_t *fleet, span_t encoded)
{
    unpacker_t in = {.rest = encoded};
    for (uint32_t next = unpack_below(&in, fleet->size), count; in.rest.size > 0 && !in.failed;
         next += count) {
        count = unpack_below(&in, fleet->size - next + 1);
        decode_run(&in, fleet->hosts + next, count);
    }
    return !in.failed;
}

bool fleet_hosts_need_xcast(const fleet_t *fleet, size_t encoded_size)
{
    enum { MOST_BYTES_FOR_EACH = 4096 };
    bool is_flat = fleet->radix >= fleet->size - 1;
    return is_flat && encoded_size > MOST_BYTES_FOR_EACH && !fleet->only_relays &&
           !fleet->daemons.need_all_hosts;
}

void fleet_clear(fleet_t *fleet)
{
    for (uint32_t i = 0; fleet->hosts && i < fleet->size; i++)
        host_clear(&fleet->hosts[i]);
    free(fleet->hosts);
    free(fleet->plm);
    free(fleet->scheduler);
    free(fleet->grpcomm);
    free(fleet->all_grpcomm);
    CODE_ARRAY(RELEASER, fleet->component_files, fleet->component_file_count, code_bytes);
    free(fleet->daemon_path);
    strv_clear(&fleet->component_params);
    code_fleet_params(RELEASER, &fleet->params);
    strv_clear(&fleet->ucx_variables);
    strv_clear(&fleet->ancestors);
    *fleet = (fleet_t){0};
}

phrase_t fleet_phrase(const fleet_t *fleet, idset_t daemons)
{
    idset_sort(&daemons);
    strv_t names = {0};
    for (size_t i = 0; i < daemons.count; i++)
        strv_add(&names, fleet_name(fleet, daemons.items[i]));
    phrase_t phrase = phrase_take(hostlist_compress(&names));
    strv_clear(&names);
    idset_clear(&daemons);
    return phrase;
}

const question_type_t hosts_question = {.name = "hosts"};
