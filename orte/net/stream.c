#include "orte/net/stream.h"

#include <errno.h>
#include <event2/buffer.h>
#include <poll.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

enum { READ_AHEAD_BYTES = 8192, FLUSH_MILLISECONDS = 1000 };

typedef struct {
    loop_t *loop;
    link_t *link;
    int in, out;
    watch_t *readable, *writable;
    struct evbuffer *queue;
    uint8_t prefix[SEAL_PREFIX_BYTES]; /* without a seal, only the frame's header */
    bytes_t *frame;                    /* being read; NULL while its prefix is */
    size_t filled;
    int write_error; /* the first errno of a write; the next read sees only end of file */
} byte_stream_t;

static size_t backlog(const void *carrier)
{
    const byte_stream_t *stream = carrier;
    return stream->queue ? evbuffer_get_length(stream->queue) : 0;
}

static bool has_queued(const byte_stream_t *stream)
{
    return backlog(stream) > 0;
}

static void note_write_error(byte_stream_t *stream)
{
    if (!stream->write_error && errno != EAGAIN && errno != EINTR)
        stream->write_error = errno;
}

static void on_writable(void *context)
{
    byte_stream_t *stream = context;
    /* A broken stream is left for the reading side to report, after what it has yet to deliver. */
    if (evbuffer_write(stream->queue, stream->out) < 0 && errno != EAGAIN && errno != EINTR) {
        note_write_error(stream);
        evbuffer_drain(stream->queue, evbuffer_get_length(stream->queue));
    }
    watch_enable(stream->writable, has_queued(stream));
}

static void release_bytes(const void *data, size_t size, void *bytes)
{
    bytes_unref(bytes);
}

static void enqueue(byte_stream_t *stream, span_t part, size_t sent)
{
    if (sent >= part.size)
        return;
    if (!stream->queue) {
        stream->queue = evbuffer_new();
        stream->writable = watch_fd(stream->loop, stream->out, EV_WRITE, on_writable, stream);
    }
    if (!stream->queue || evbuffer_add_reference(stream->queue, part.data + sent, part.size - sent,
                                                 release_bytes, bytes_ref(part.owner)) != 0)
        out_of_memory();
    watch_enable(stream->writable, true);
}

static void write_frame(byte_stream_t *stream, frame_t frame)
{
    size_t sent = 0;
    if (!has_queued(stream)) {
        struct iovec parts[] = {{frame.head->data, frame.head->size},
                                {(void *) frame.tail.data, frame.tail.size}};
        ssize_t written = writev(stream->out, parts, 2);
        if (written < 0)
            note_write_error(stream);
        sent = (size_t) MAX(written, 0);
    }
    enqueue(stream, span_of(frame.head), sent);
    enqueue(stream, frame.tail, sent - MIN(sent, frame.head->size));
}

static void send_frame(void *context, frame_t frame)
{
    byte_stream_t *stream = context;
    seal_t *seal = link_seal_of(stream->link);
    frame = seal ? seal_frame(seal, frame) : frame_ref(frame);
    write_frame(stream, frame);
    frame_unref(frame);
}

static void flush(void *context)
{
    byte_stream_t *stream = context;
    while (has_queued(stream) &&
           poll(&(struct pollfd){.fd = stream->out, .events = POLLOUT}, 1, FLUSH_MILLISECONDS) > 0)
        on_writable(stream);
}

/* Gives false, as the stream may be gone. */
static bool end_reading(byte_stream_t *stream, link_ending_t ending, const char *why)
{
    watch_enable(stream->readable, false);
    link_deliver_end(stream->link, ending, why);
    return false;
}

/* EPIPE comes of writing after an orderly end. Pipes end when an agent between us does, whatever
 * has become of the other end. */
static bool take_end(byte_stream_t *stream, int read_error)
{
    int error = read_error ? read_error : stream->write_error;
    if (error && error != EPIPE)
        return end_reading(stream, LINK_BROKEN, strerror(error));
    return end_reading(stream, stream->in == stream->out ? LINK_CLOSED : LINK_BROKEN,
                       "the connection was closed");
}

static bool reject_forgery(byte_stream_t *stream)
{
    return end_reading(stream, LINK_BROKEN, "a frame was changed on its way");
}

static size_t prefix_size(const byte_stream_t *stream)
{
    return link_seal_of(stream->link) ? SEAL_PREFIX_BYTES : FRAME_HEADER_BYTES;
}

static bool begin_frame(byte_stream_t *stream)
{
    seal_t *seal = link_seal_of(stream->link);
    uint8_t header[FRAME_HEADER_BYTES];
    size_t size;
    memcpy(header, stream->prefix, sizeof header);
    if (seal && !seal_open_prefix(seal, stream->prefix, header))
        return reject_forgery(stream);
    if (!frame_check_header(header, link_limit(stream->link), &size))
        return end_reading(stream, LINK_DAMAGED, NOT_OUR_PROTOCOL);
    stream->frame = bytes_create(size);
    memcpy(stream->frame->data, header, sizeof header);
    stream->filled = sizeof header;
    return true;
}

/* Acts on a prefix or a frame that is complete. False if the stream may be gone. */
static bool advance(byte_stream_t *stream)
{
    if (!stream->frame && stream->filled == prefix_size(stream) && !begin_frame(stream))
        return false;
    if (!stream->frame || stream->filled < stream->frame->size)
        return true;
    seal_t *seal = link_seal_of(stream->link);
    if (seal && !seal_open_body(seal, stream->frame->data + FRAME_HEADER_BYTES,
                                stream->frame->size - FRAME_HEADER_BYTES))
        return reject_forgery(stream);
    frame_t frame = {.head = stream->frame};
    stream->frame = NULL;
    stream->filled = 0;
    bool is_open = link_deliver(stream->link, frame);
    frame_unref(frame);
    return is_open;
}

static struct iovec unfilled_part(byte_stream_t *stream)
{
    if (stream->frame)
        return (struct iovec){stream->frame->data + stream->filled,
                              stream->frame->size - stream->filled};
    return (struct iovec){stream->prefix + stream->filled, prefix_size(stream) - stream->filled};
}

/* Large frames are read straight into place. False as for advance. */
static bool read_frames(byte_stream_t *stream)
{
    uint8_t ahead[READ_AHEAD_BYTES];
    struct iovec parts[] = {unfilled_part(stream), {ahead, sizeof ahead}};
    ssize_t got = readv(stream->in, parts, 2);
    if (got < 0 && (errno == EAGAIN || errno == EINTR))
        return true;
    if (got <= 0)
        return take_end(stream, got < 0 ? errno : 0);
    link_note_bytes(stream->link);
    size_t taken = MIN((size_t) got, parts[0].iov_len), extra = (size_t) got - taken;
    for (size_t at = 0;; at += taken) {
        stream->filled += taken;
        if (!advance(stream))
            return false;
        if (at == extra)
            return true;
        struct iovec part = unfilled_part(stream);
        taken = MIN(part.iov_len, extra - at);
        memcpy(part.iov_base, ahead + at, taken);
    }
}

static void on_readable(void *stream)
{
    read_frames(stream);
}

static void start_reading(void *context)
{
    byte_stream_t *stream = context;
    stream->readable = watch_fd(stream->loop, stream->in, EV_READ, on_readable, stream);
}

static void catch_up(void *context)
{
    byte_stream_t *stream = context;
    for (int waiting;
         ioctl(stream->in, FIONREAD, &waiting) == 0 && waiting > 0 && read_frames(stream);)
        continue;
}

static void destroy(void *context, link_ending_t ending)
{
    byte_stream_t *stream = context;
    if (ending == LINK_BROKEN && stream->in == stream->out) /* closing then resets it */
        setsockopt(stream->out, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1},
                   sizeof(struct linger));
    watch_destroy(stream->readable);
    watch_destroy(stream->writable);
    if (stream->queue)
        evbuffer_free(stream->queue);
    if (stream->in != stream->out)
        fd_close(&stream->in);
    close(stream->out);
    bytes_unref(stream->frame);
    free(stream);
}

link_t *stream_link_over(loop_t *loop, int in, int out)
{
    static const link_carrier_t methods = {.start_reading = start_reading,
                                           .send = send_frame,
                                           .destroy = destroy,
                                           .catch_up = catch_up,
                                           .flush = flush,
                                           .backlog = backlog};
    byte_stream_t *stream = NEW(byte_stream_t);
    *stream = (byte_stream_t){
        .loop = loop, .link = link_create(&methods, stream, out), .in = in, .out = out};
    fd_set_nonblocking(out);
    if (in != out && in >= 0)
        fd_set_nonblocking(in);
    return stream->link;
}

link_t *stream_link(loop_t *loop, int fd)
{
    return stream_link_over(loop, fd, fd);
}
