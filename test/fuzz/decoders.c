#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "opal/mca/components.h"
#include "opal/sys/elf_file.h"
#include "opal/sys/files.h"
#include "opal/util/bounds.h"
#include "opal/util/loop.h"
#include "orte/features/cache/items.h"
#include "orte/hardware/gpus.h"
#include "orte/libraries/linkage.h"
#include "orte/mca/dataplane/base/payloads.h"
#include "orte/mca/grpcomm/base/blocks.h"
#include "orte/mca/grpcomm/base/compression.h"
#include "orte/net/stream.h"
#include "orte/pmi/archive.h"
#include "orte/pmi/compat/handshake.h"
#include "orte/pmi/simple/pmi1_wire.h"
#include "orte/pmi/simple/pmi2_wire.h"
#include "test/fuzz/targets.h"
#include "test/unit/samples.h"

static void on_message(void *loop, message_t *message)
{
    if (message->type == MSG_WELCOME)
        fleet_decode_hosts(&message->welcome.fleet, message->welcome.hosts);
}

static void on_closed(void *loop, const char *why)
{
    loop_stop(loop);
}

static void read_link(span_t wire, seal_t *seal)
{
    static const link_handlers_t handlers = {.message = on_message, .closed = on_closed};
    static loop_t *loop;
    loop = loop ? loop : loop_create();
    int ends[2];
    socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
    write_fully(ends[1], wire.data, wire.size);
    close(ends[1]);
    link_t *link = stream_link(loop, ends[0]);
    link_seal(link, seal, true);
    link_set_fleet_size(link, SAMPLE_HOSTS);
    link_listen(link, MAX_STRANGER_BYTES, &handlers, loop);
    loop_run(loop);
    link_destroy(link);
}

static void decode_frames(unpacker_t *in)
{
    read_link(in->rest, NULL);
}

static seal_t *seal_for(role_t role)
{
    return seal_create(&(handshake_t){handshake_own_key(), .parent_key = handshake_own_key()}, "",
                       role);
}

/* A fuzzer cannot forge a tag, so its frames are sealed for it. What is left over follows as it is.
 */
static void decode_sealed(unpacker_t *in)
{
    seal_t *seal = seal_for(ROLE_PARENT);
    seal_leave_payloads_clear(seal);
    packer_t wire = {0};
    for (int i = 0; i < 64 && in->rest.size >= FRAME_HEADER_BYTES &&
                    load_u32(in->rest.data) <= in->rest.size - FRAME_HEADER_BYTES;
         i++) {
        span_t part = unpack_span(in, FRAME_HEADER_BYTES + load_u32(in->rest.data));
        frame_t plain = {.head = bytes_copy(part.data, part.size)},
                sealed = seal_frame(seal, plain);
        pack_raw(&wire, sealed.head->data, sealed.head->size);
        pack_raw(&wire, sealed.tail.data, sealed.tail.size);
        frame_unref(plain);
        frame_unref(sealed);
    }
    pack_raw(&wire, in->rest.data, in->rest.size);
    bytes_t *bytes = packer_finish(&wire);
    read_link(span_of(bytes), seal_for(ROLE_CHILD));
    payloads_t *payloads = payloads_create(&(stamp_key_t){0});
    frame_t opened;
    if (payloads_open(payloads, in->rest, &(stamp_t){0}, &opened))
        frame_unref(opened);
    payloads_destroy(payloads);
    bytes_unref(bytes);
    seal_destroy(seal);
}

static void seed_frames(packer_t *out)
{
    for (size_t i = 0; message_type_at(i); i++) {
        message_t message = sample_message(message_type_at(i));
        frame_t frame = message_encode(&message);
        pack_raw(out, frame.head->data, frame.head->size);
        frame_unref(frame);
    }
}

/* Unlike a link, this goes on past a frame that is damaged. */
static void decode_messages(unpacker_t *in)
{
    while (in->rest.size >= FRAME_HEADER_BYTES) {
        message_t message;
        size_t size = MIN(FRAME_HEADER_BYTES + (size_t) load_u32(in->rest.data), in->rest.size);
        message_decode(unpack_span(in, size), (span_t){0}, SAMPLE_HOSTS, &message);
        message_release(&message);
    }
}

static void decode_questions(unpacker_t *in)
{
    for (const question_sample_t *sample = question_samples; sample->type; sample++) {
        const payload_type_t *types[] = {&sample->type->question, &sample->type->answer};
        for (size_t i = 0; i < COUNT_OF(types); i++)
            payload_destroy(types[i], payload_decode(types[i], unpack_blob(in), SAMPLE_HOSTS));
    }
}

static void pack_payload(packer_t *out, const payload_type_t *type, const void *value)
{
    bytes_t *encoded = payload_encode(type, value);
    pack_blob(out, encoded->data, encoded->size);
    bytes_unref(encoded);
}

static void seed_questions(packer_t *out)
{
    for (const question_sample_t *sample = question_samples; sample->type; sample++) {
        pack_payload(out, &sample->type->question, sample->question);
        pack_payload(out, &sample->type->answer, sample->answer);
    }
}

static void decode_hosts(unpacker_t *in)
{
    fleet_t fleet = {.size = SAMPLE_HOSTS, .hosts = NEW_ARRAY(fleet_host_t, SAMPLE_HOSTS)};
    fleet_decode_hosts(&fleet, in->rest);
    fleet_clear(&fleet);
}

static void seed_hosts(packer_t *out)
{
    fleet_t fleet = {
        .size = 3,
        .hosts = (fleet_host_t[]){{.name = "a", .user = "u"}, {.name = "n9"}, {.name = "n10"}}};
    bytes_t *hosts = fleet_encode_hosts(&fleet, 0, fleet.size);
    pack_raw(out, hosts->data, hosts->size);
    bytes_unref(hosts);
}

static void decode_collective(unpacker_t *in)
{
    blocks_t *blocks;

    if (!blocks_decode(in->rest, &blocks))
        return;
    blocks_t *slice = blocks_slice(blocks, 3, 7, 9);
    blocks_payloads(slice);
    blocks_unref(slice);
    blocks_t *pieces[] = {blocks_piece(blocks, 0, 2), blocks_piece(blocks, 1, 2)}, *joined;
    uint32_t shared;
    if (!blocks_join((const blocks_t **) pieces, 2, &joined, &shared) ||
        blocks_bytes(joined) != blocks_bytes(blocks))
        abort();
    span_t contributions;
    expand_contributions(joined, &contributions);
    bytes_unref(contributions.owner);
    blocks_unref(joined);
    blocks_unref(pieces[0]);
    blocks_unref(pieces[1]);
    blocks_unref(blocks);
}

static void seed_collective(packer_t *out)
{
    static const uint32_t table[] = {3, 0, 1, 2, 1, 4, 0, 7, 1, 2, 0x61626364};

    pack_raw(out, table, sizeof table);
}

static void decode_gpus_and_stamp(unpacker_t *in)
{
    gpus_t gpus = gpus_unpack(in);
    stamp_unpack(in, &(stamp_t){0}, &(stamp_key_t){0});
    gpus_clear(&gpus);
}

static void seed_gpus_and_stamp(packer_t *out)
{
    pack_u32(out, 1);
    pack_text(out, "0");
    pack_text(out, "0-3,8");
    stamp_pack(out, &(stamp_t){0}, &(stamp_key_t){0});
}

static void decode_pmix_handshake(unpacker_t *in)
{
    handshake_read(&(token_t){"0123456789abcdef"}, in->rest, &(size_t){0}, &(pmix_client_t){0});
    pmi1_inspect(in->rest, &(size_t){0}, &(uint32_t){0});
    pmi2_inspect(in->rest, &(size_t){0}, &(uint32_t){0});
}

static void seed_pmix_handshake(packer_t *out)
{
    pack_raw(out, (uint32_t[]){0, 0, 19, 0}, 16);
    pack_raw(out, "0123456789abcdef@7", 19);
}

static void decode_archive(unpacker_t *in)
{
    archive_t *archive = archive_create();
    archive_add(archive, in->rest);
    archive_find(archive, span_of_text("key"), &(span_t){0});
    archive_destroy(archive);
}

static void seed_archive(packer_t *out)
{
    archive_writer_t writer = {0};
    archive_write(&writer, span_of_text("key"), span_of_text("value, value, value, value"));
    bytes_t *segments = archive_finish(&writer);
    pack_raw(out, segments->data, segments->size);
    bytes_unref(segments);
}

static void decode_cached(unpacker_t *in)
{
    listed_t entry;
    for (size_t index = 0; listing_get(in->rest, index, &entry); index++)
        listing_find(in->rest, entry.name, &entry);
    status_decode(in->rest, &(node_status_t){0});
}

static void seed_cached(packer_t *out)
{
    bytes_t *listing = listing_encode((listed_t[]){{.name = "a"}, {.name = "b"}}, 2);
    pack_raw(out, listing->data, listing->size);
    bytes_unref(listing);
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
                             {"sealed", decode_sealed, seed_frames, NULL},
                             {"messages", decode_messages, seed_frames, NULL},
                             {"questions", decode_questions, seed_questions, NULL},
                             {"hosts", decode_hosts, seed_hosts, NULL},
                             {"collective", decode_collective, seed_collective, NULL},
                             {"gpus-and-stamp", decode_gpus_and_stamp, seed_gpus_and_stamp, NULL},
                             {"pmix-handshake", decode_pmix_handshake, seed_pmix_handshake, NULL},
                             {"archive", decode_archive, seed_archive, NULL},
                             {"cached", decode_cached, seed_cached, NULL},
                             {"elf", decode_elf, seed_elf, NULL},
                             {0}};
