#include "orte/daemon/reports.h"

void job_times_pack(packer_t *out, const job_times_t *times)
{
    for (size_t i = 0; i < JOB_TIMES; i++)
        pack_seconds(out, times->at[i]);
    pack_u64(out, times->collectives);
    pack_u64(out, times->messages);
    pack_u64(out, times->bytes);
}

job_times_t job_times_unpack(unpacker_t *in)
{
    job_times_t times;
    for (size_t i = 0; i < JOB_TIMES; i++)
        times.at[i] = unpack_seconds(in);
    times.collectives = unpack_u64(in);
    times.messages = unpack_u64(in);
    times.bytes = unpack_u64(in);
    return times;
}

static void rank_pack(packer_t *out, const rank_report_t *rank)
{
    proc_pack(out, rank->proc);
    pack_u32(out, rank->pid);
    pack_u32(out, rank->state);
    pack_u8(out, rank->has_joined);
    pack_u32(out, (uint32_t) rank->wait_status);
    pack_text(out, rank->stack);
}

static void rank_unpack(unpacker_t *in, rank_report_t *rank)
{
    rank->proc = proc_unpack(in);
    rank->pid = unpack_u32(in);
    rank->state = unpack_below(in, RANK_STATES);
    rank->has_joined = unpack_u8(in);
    rank->wait_status = (int) unpack_u32(in);
    rank->stack = unpack_optional_text(in);
}

static void group_pack(packer_t *out, const group_report_t *group)
{
    grpcomm_group_pack(out, &group->group);
    pack_u64(out, group->started);
}

static void group_unpack(unpacker_t *in, group_report_t *group)
{
    grpcomm_group_unpack(in, &group->group);
    group->started = unpack_u64(in);
}

static void fence_pack(packer_t *out, const fence_report_t *fence)
{
    group_pack(out, &fence->which);
    pack_text(out, fence->purpose);
    procs_pack(out, fence->procs, fence->proc_count);
    pack_u32(out, (uint32_t) fence->awaited_count);
    for (size_t i = 0; i < fence->awaited_count; i++)
        pack_u32(out, fence->awaited[i]);
}

static void fence_unpack(unpacker_t *in, fence_report_t *fence, uint32_t all_hosts)
{
    group_unpack(in, &fence->which);
    fence->purpose = xstrdup(unpack_text(in));
    fence->procs = procs_unpack(in, &fence->proc_count);
    for (uint32_t count = unpack_count(in, 4); count > 0; count--)
        *APPEND(fence->awaited, fence->awaited_count) = unpack_below(in, all_hosts);
}

void roll_answer_pack(packer_t *out, const roll_answer_t *answer)
{
    pack_u32(out, (uint32_t) answer->rank_count);
    for (size_t i = 0; i < answer->rank_count; i++)
        rank_pack(out, &answer->ranks[i]);
    pack_u32(out, (uint32_t) answer->group_count);
    for (size_t i = 0; i < answer->group_count; i++)
        group_pack(out, &answer->groups[i]);
    pack_u32(out, (uint32_t) answer->fence_count);
    for (size_t i = 0; i < answer->fence_count; i++)
        fence_pack(out, &answer->fences[i]);
}

void roll_answer_unpack(unpacker_t *in, roll_answer_t *answer, uint32_t all_hosts)
{
    for (uint32_t count = unpack_count(in, 26); count > 0; count--)
        rank_unpack(in, APPEND(answer->ranks, answer->rank_count));
    for (uint32_t count = unpack_count(in, 28); count > 0; count--)
        group_unpack(in, APPEND(answer->groups, answer->group_count));
    for (uint32_t count = unpack_count(in, 41); count > 0; count--)
        fence_unpack(in, APPEND(answer->fences, answer->fence_count), all_hosts);
}

void roll_answer_clear(roll_answer_t *answer)
{
    for (size_t i = 0; i < answer->rank_count; i++)
        free(answer->ranks[i].stack);
    for (size_t i = 0; i < answer->fence_count; i++) {
        free(answer->fences[i].purpose);
        free(answer->fences[i].procs);
        free(answer->fences[i].awaited);
    }
    free(answer->ranks);
    free(answer->groups);
    free(answer->fences);
    *answer = (roll_answer_t){0};
}

void survey_report_pack(packer_t *out, const survey_report_t *report)
{
    pack_u32(out, (uint32_t) report->topology_count);
    for (size_t i = 0; i < report->topology_count; i++) {
        pack_u64(out, report->topologies[i].signature);
        pack_text(out, report->topologies[i].xml);
    }
    pack_u32(out, (uint32_t) report->host_count);
    for (size_t i = 0; i < report->host_count; i++) {
        pack_u32(out, report->hosts[i].daemon);
        pack_u64(out, report->hosts[i].signature);
        pack_blob(out, report->hosts[i].gpus->data, report->hosts[i].gpus->size);
    }
}

bool survey_report_has(const survey_report_t *report, uint64_t signature)
{
    for (size_t i = 0; i < report->topology_count; i++)
        if (report->topologies[i].signature == signature)
            return true;
    return false;
}

void survey_report_merge(unpacker_t *in, survey_report_t *report, uint32_t all_hosts)
{
    for (uint32_t count = unpack_count(in, 13); count > 0; count--) {
        uint64_t signature = unpack_u64(in);
        const char *xml = unpack_text(in);
        if (!survey_report_has(report, signature))
            *APPEND(report->topologies, report->topology_count) =
                (surveyed_topology_t){signature, xstrdup(xml)};
    }
    for (uint32_t count = unpack_count(in, 16); count > 0; count--) {
        surveyed_host_t *host = APPEND(report->hosts, report->host_count);
        host->daemon = unpack_below(in, all_hosts);
        host->signature = unpack_u64(in);
        span_t gpus = unpack_blob(in);
        host->gpus = bytes_copy(gpus.data, gpus.size);
    }
}

void survey_report_clear(survey_report_t *report)
{
    for (size_t i = 0; i < report->topology_count; i++)
        free(report->topologies[i].xml);
    for (size_t i = 0; i < report->host_count; i++)
        bytes_unref(report->hosts[i].gpus);
    free(report->topologies);
    free(report->hosts);
    *report = (survey_report_t){0};
}
