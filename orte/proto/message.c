#include "orte/proto/message.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/param.h>
#include <unistd.h>

#include "opal/util/bounds.h"
#include "opal/util/text.h"

enum { AT_SIZE = 0, AT_VERSION_AND_TYPE = 4, AT_SOURCE = 8, AT_DESTINATION = 12 };
enum { LONGEST_COPIED_TAIL = 1024 };

void *message_payload(const codec_t *codec, message_t *message, size_t size)
{
    if (codec->mode == DECODING)
        message->payload = xcalloc(1, size);
    return message->payload;
}

static void code_body(codec_t *codec, message_t *message)
{
    if (message->type->code_body)
        message->type->code_body(codec, message);
}

static void code_common_fields(codec_t *codec, message_t *message)
{
    if (message->type->is_fixed)
        return;
    code_u64(codec, &message->sequence);
    code_u32(codec, &message->job);
    code_u32(codec, &message->request);
}

frame_t message_encode(const message_t *message)
{
    codec_t codec = {.mode = ENCODING};
    uint8_t header[FRAME_HEADER_BYTES] = {0};
    store_u32(header + AT_VERSION_AND_TYPE, message->type->number << 8 | PROTOCOL_VERSION);
    store_u32(header + AT_SOURCE, message->source);
    store_u32(header + AT_DESTINATION, message->destination);
    pack_raw(&codec.out, header, sizeof header);
    code_common_fields(&codec, (message_t *) message);
    code_body(&codec, (message_t *) message);
    if (!codec.tail.owner || codec.tail.size <= LONGEST_COPIED_TAIL) {
        pack_raw(&codec.out, codec.tail.data, codec.tail.size);
        codec.tail = (span_t){0};
    }
    frame_t frame = {packer_finish(&codec.out), codec.tail};
    bytes_ref(frame.tail.owner);
    store_u32(frame.head->data + AT_SIZE, (uint32_t) (frame_size(frame) - FRAME_HEADER_BYTES));
    return frame;
}

/* NULL if the header is not ours. */
static message_type_t read_type(const uint8_t *header)
{
    uint32_t both = load_u32(header + AT_VERSION_AND_TYPE);
    return (uint8_t) both == PROTOCOL_VERSION ? message_type_numbered(both >> 8) : NULL;
}

static bool decode_header(codec_t *codec, message_t *message)
{
    span_t header = unpack_span(&codec->in, FRAME_HEADER_BYTES);
    memset(message, 0, sizeof *message);
    message->type = MSG_HEARTBEAT; /* which has nothing to release */
    message_type_t type = codec->in.failed ? NULL : read_type(header.data);
    if (!type)
        return false;
    message->type = type;
    message->source = load_u32(header.data + AT_SOURCE);
    message->destination = load_u32(header.data + AT_DESTINATION);
    code_common_fields(codec, message);
    if (codec->in.failed)
        message->type = MSG_HEARTBEAT;
    return !codec->in.failed;
}

bool message_decode(span_t head, span_t tail, uint32_t hosts, message_t *message)
{
    codec_t codec = {.mode = DECODING, .in.rest = head, .tail = tail, .hosts = hosts};
    if (!decode_header(&codec, message))
        return false;
    code_body(&codec, message);
    return !codec.in.failed;
}

void message_release(message_t *message)
{
    code_body(RELEASER, message);
    free(message->payload);
}

bool payload_check_size(uint64_t size, problem_t *problem)
{
    return size <= MAX_PAYLOAD_BYTES ||
           fail_with(problem, STATUS_RUNTIME,
                     "a message of %" PRIu64
                     " MB is past the limit of %d MB; have the ranks publish less",
                     size >> 20, MAX_FRAME_BYTES >> 20);
}

bool message_check_size(const message_t *message, problem_t *problem)
{
    frame_t frame = message_encode(message);
    size_t size = frame_size(frame);
    frame_unref(frame);
    return payload_check_size(size, problem);
}

bool frame_peek(frame_t frame, message_t *message)
{
    return decode_header(&(codec_t){.mode = DECODING, .in.rest = span_of(frame.head)}, message);
}

frame_t frame_ref(frame_t frame)
{
    bytes_ref(frame.head);
    bytes_ref(frame.tail.owner);
    return frame;
}

void frame_unref(frame_t frame)
{
    bytes_unref(frame.head);
    bytes_unref(frame.tail.owner);
}

size_t frame_size(frame_t frame)
{
    return frame.head->size + frame.tail.size;
}

bool frame_check_header(const uint8_t *header, size_t limit, size_t *frame_size)
{
    size_t body = load_u32(header + AT_SIZE);
    *frame_size = FRAME_HEADER_BYTES + body;
    return read_type(header) && body <= limit;
}

static bool read_fully(int fd, uint8_t *data, size_t size)
{
    while (size > 0) {
        ssize_t got = read(fd, data, size);
        if (got == 0 || (got < 0 && errno != EINTR))
            return false;
        data += MAX(got, 0);
        size -= (size_t) MAX(got, 0);
    }
    return true;
}

bytes_t *frame_read(int fd)
{
    uint8_t header[FRAME_HEADER_BYTES];
    size_t size;
    if (!read_fully(fd, header, sizeof header) ||
        !frame_check_header(header, MAX_FRAME_BYTES, &size))
        return NULL;
    bytes_t *frame = bytes_create(size);
    memcpy(frame->data, header, sizeof header);
    if (read_fully(fd, frame->data + sizeof header, size - sizeof header))
        return frame;
    bytes_unref(frame);
    return NULL;
}
