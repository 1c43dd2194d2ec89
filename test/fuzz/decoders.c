#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "opal/mca/components.h"
#include "opal/util/bounds.h"
#include "opal/util/elf_file.h"
#include "opal/util/files.h"
#include "opal/util/loop.h"
#include "orte/daemon/reports.h"
#include "orte/hardware/gpus.h"
#include "orte/head/submission.h"
#include "orte/mca/dataplane/base/stamp.h"
#include "orte/mca/grpcomm/base/blocks.h"
#include "orte/mca/plm/base/invitation.h"
#include "orte/odls/linkage.h"
#include "orte/oob/link.h"
#include "orte/pmi/gate.h"
#include "test/fuzz/targets.h"

static const strv_t words = {(char *[]){"app", "A=1", NULL}, 2};
static const fleet_t fleet = {.tree = {2, 2},
                              .hosts = (fleet_host_t[]){{.name = "a"}, {.name = "b", .user = "u"}}};

static void on_frame(void *context, message_t *message)
{
    unpack_text(&message->body);
}

static void on_closed(void *context, const char *why)
{
    loop_stop();
}

static void decode_frames(unpacker_t *in)
{
    static const link_handlers_t handlers = {on_frame, on_closed};
    int ends[2];
    socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
    write_fully(ends[1], in->rest.data, in->rest.size);
    close(ends[1]);
    link_t *link = link_create(ends[0]);
    link_listen(link, MAX_STRANGER_BYTES, &handlers, NULL);
    loop_run();
    link_destroy(link);
}

static void seed_frames(packer_t *out)
{
    bytes_t *frame = invitation_create(&fleet, &words, 1, 1);
    pack_raw(out, frame->data, frame->size);
    pack_raw(out, frame->data, frame->size);
    bytes_unref(frame);
}

static void decode_invitation(unpacker_t *in)
{
    invitation_t invitation;
    unpack_span(in, FRAME_HEADER_BYTES);
    invitation_read(in, "b", &invitation, &(problem_t){0});
    strv_clear(&invitation.endpoints);
}

static void decode_fleet(unpacker_t *in)
{
    fleet_t decoded = {0};
    fleet_unpack(in, &decoded);
    fleet_clear(&decoded);
}

static void seed_fleet(packer_t *out)
{
    fleet_pack(out, &fleet);
}

static void decode_job(unpacker_t *in)
{
    job_destroy(job_unpack(in, 4));
}

static void seed_job(packer_t *out)
{
    uint32_t rising[] = {0, 1, 2}, zeroes[3] = {0};
    job_pack(out, &(job_t){.id = 1,
                           .programs = &(program_t){.argv = words},
                           .program_count = 1,
                           .map = {3, rising, zeroes, zeroes, zeroes, words}});
}

static void decode_submission(unpacker_t *in)
{
    submission_t submission = {0};
    submission_unpack(in, &submission);
    submission_clear(&submission);
}

static void seed_submission(packer_t *out)
{
    segment_t segment = {
        .program.argv = words,
        .hosts = {.items = &(host_entry_t *){&(host_entry_t){.name = "a"}}, .count = 1}};
    submission_pack(out,
                    &(submission_t){.request = {&segment, 1, &(pin_t){"a", "0"}, .pin_count = 1},
                                    .env = words});
}

static void decode_collective(unpacker_t *in)
{
    blocks_t *blocks;
    grpcomm_envelope_unpack(in, &(grpcomm_envelope_t){0});
    if (!blocks_decode(in->rest, &blocks))
        return;
    blocks_t *slice = blocks_slice(blocks, 3, 7, 9);
    blocks_payloads(slice);
    blocks_unref(slice);
    blocks_unref(blocks);
}

static void seed_collective(packer_t *out)
{
    static const uint32_t table[] = {3, 0, 1, 2, 1, 4, 0, 7, 1, 2, 0x61626364};
    grpcomm_envelope_pack(out, &(grpcomm_envelope_t){.terms.size = 9});
    pack_raw(out, table, sizeof table);
}

static void decode_reports(unpacker_t *in)
{
    roll_answer_t answer = {0};
    survey_report_t survey = {0};
    job_times_unpack(in);
    roll_answer_unpack(in, &answer, 4);
    survey_report_merge(in, &survey, 4);
    gpus_t gpus = gpus_unpack(in);
    stamp_unpack(in, &(stamp_t){0}, &(stamp_key_t){0});
    gpus_clear(&gpus);
    survey_report_clear(&survey);
    roll_answer_clear(&answer);
}

static void seed_reports(packer_t *out)
{
    bytes_t *blob = bytes_copy("gpus", 4);
    job_times_pack(out, &(job_times_t){0});
    roll_answer_pack(
        out, &(roll_answer_t){&(rank_report_t){0}, 1, &(group_report_t){0}, 1,
                              &(fence_report_t){.procs = &(proc_t){1, 2}, .proc_count = 1}, 1});
    survey_report_pack(out, &(survey_report_t){&(surveyed_topology_t){1, "<xml>"}, 1,
                                               &(surveyed_host_t){1, 1, blob}, 1});
    pack_u32(out, 1);
    pack_text(out, "0");
    pack_text(out, "0-3,8");
    stamp_pack(out, &(stamp_t){0}, &(stamp_key_t){0});
    bytes_unref(blob);
}

static void decode_pmix_handshake(unpacker_t *in)
{
    gate_inspect(&(token_t){"0123456789abcdef"}, in->rest.data, in->rest.size, &(size_t){0},
                 &(uint32_t){0});
}

static void seed_pmix_handshake(packer_t *out)
{
    pack_raw(out, (uint32_t[]){0, 0, 19, 0}, 16);
    pack_raw(out, "0123456789abcdef@7", 19);
}

static void decode_elf(unpacker_t *in)
{
    int fd = memfd_create("program", 0);
    char *path = xasprintf("/proc/self/fd/%d", fd);
    write_fully(fd, in->rest.data, in->rest.size);
    bytes_t *sections[3];
    elf_read_sections(path, (const char *[]){".dynamic", ".dynstr", ".rollcall"}, sections, 3);
    linkage_t linkage = {xstrdup("/"), sections[0], sections[1]};
    free(linkage_find(&linkage, "libc.so.6", "/", &(strv_t){0}));
    component_read_descriptor(span_of(sections[2]), path, &(rollcall_descriptor_t){0},
                              &(problem_t){0});
    bytes_unref(sections[2]);
    linkage_clear(&linkage);
    free(path);
    close(fd);
}

static void seed_elf(packer_t *out)
{
    size_t size = 0;
    char *file =
        file_read(getenv("FUZZ_COMPONENT") ? getenv("FUZZ_COMPONENT") : "/bin/true", &size);
    pack_raw(out, file, size);
    free(file);
}

const target_t decoders[] = {{"frames", decode_frames, seed_frames, NULL},
                             {"invitation", decode_invitation, seed_frames, NULL},
                             {"fleet", decode_fleet, seed_fleet, NULL},
                             {"job", decode_job, seed_job, NULL},
                             {"submission", decode_submission, seed_submission, NULL},
                             {"collective", decode_collective, seed_collective, NULL},
                             {"reports", decode_reports, seed_reports, NULL},
                             {"pmix-handshake", decode_pmix_handshake, seed_pmix_handshake, NULL},
                             {"elf", decode_elf, seed_elf, NULL},
                             {0}};
