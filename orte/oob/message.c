#include "orte/oob/message.h"

#include <errno.h>
#include <unistd.h>

#include "opal/util/bounds.h"

enum { AT_SIZE = 0, AT_VERSION = 4, AT_TYPE = 5, AT_SOURCE = 8, AT_DESTINATION = 12 };

packer_t message_begin(message_type_t type)
{
    packer_t message = {0};
    uint8_t header[FRAME_HEADER_BYTES] = {
        [AT_VERSION] = PROTOCOL_VERSION, [AT_TYPE] = (uint8_t) type};
    pack_raw(&message, header, sizeof header);
    return message;
}

packer_t message_for_job(message_type_t type, uint32_t job)
{
    packer_t message = message_begin(type);
    pack_u32(&message, job);
    return message;
}

bytes_t *message_finish(packer_t *message, uint32_t source, uint32_t destination)
{
    bytes_t *frame = packer_finish(message);
    store_u32(frame->data + AT_SIZE, (uint32_t) (frame->size - FRAME_HEADER_BYTES));
    store_u32(frame->data + AT_SOURCE, source);
    store_u32(frame->data + AT_DESTINATION, destination);
    return frame;
}

bool frame_check_header(const uint8_t *header, size_t limit, size_t *frame_size)
{
    size_t body = load_u32(header + AT_SIZE);
    *frame_size = FRAME_HEADER_BYTES + body;
    return header[AT_VERSION] == PROTOCOL_VERSION && header[AT_TYPE] < MESSAGE_TYPES &&
           body <= limit;
}

message_t message_open(bytes_t *frame)
{
    message_t message = {frame->data[AT_TYPE],
                         load_u32(frame->data + AT_SOURCE),
                         load_u32(frame->data + AT_DESTINATION),
                         frame,
                         {.rest = span_of(frame)}};
    unpack_span(&message.body, FRAME_HEADER_BYTES);
    return message;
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
