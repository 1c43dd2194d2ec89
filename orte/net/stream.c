#include "orte/net/stream.h"

#include <errno.h>
#include <event2/buffer.h>
#include <poll.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/uio.h>
#include <unistd.h>

enum { READ_AHEAD_BYTES = 8192, FLUSH_MILLISECONDS = 1000 };

typedef struct {
    loop_t *loop;
    link_t *link;
    int in, out;
    watch_t *readable, *writable;
    struct evbuffer *queue;
    uint8_t header[FRAME_HEADER_BYTES];
    bytes_t *frame; /* being read; NULL while its header is */
    size_t filled;
    bool refused; /* a write took that error, so the reader sees only the end */
} byte_stream_t;

static bool has_queued(const byte_stream_t *stream)
{
    return stream->queue && evbuffer_get_length(stream->queue) > 0;
}

static void on_writable(void *context)
{
    byte_stream_t *stream = context;
    /* A broken stream is left for the reading side to report, after what it has yet to deliver. */
    if (evbuffer_write(stream->queue, stream->out) < 0 && errno != EAGAIN && errno != EINTR) {
        stream->refused |= errno == ECONNREFUSED;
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

static void send_frame(void *context, frame_t frame)
{
    byte_stream_t *stream = context;
    size_t sent = 0;
    if (!has_queued(stream)) {
        struct iovec parts[] = {{frame.head->data, frame.head->size},
                                {(void *) frame.tail.data, frame.tail.size}};
        ssize_t written = writev(stream->out, parts, 2);
        stream->refused |= written < 0 && errno == ECONNREFUSED;
        sent = (size_t) MAX(written, 0);
    }
    enqueue(stream, span_of(frame.head), sent);
    enqueue(stream, frame.tail, sent - MIN(sent, frame.head->size));
}

static void flush(void *context)
{
    byte_stream_t *stream = context;
    while (has_queued(stream) &&
           poll(&(struct pollfd){.fd = stream->out, .events = POLLOUT}, 1, FLUSH_MILLISECONDS) > 0)
        on_writable(stream);
}

static void end_reading(byte_stream_t *stream, const char *why)
{
    watch_enable(stream->readable, false);
    link_deliver_end(stream->link, why);
}

/* Acts on a header or a frame that is complete. False if the stream may be gone. */
static bool advance(byte_stream_t *stream)
{
    if (!stream->frame && stream->filled == sizeof stream->header) {
        size_t size;
        if (!frame_check_header(stream->header, link_limit(stream->link), &size)) {
            end_reading(stream, LINK_DAMAGED);
            return false;
        }
        stream->frame = bytes_create(size);
        memcpy(stream->frame->data, stream->header, sizeof stream->header);
    }
    if (!stream->frame || stream->filled < stream->frame->size)
        return true;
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
    return (struct iovec){stream->header + stream->filled, sizeof stream->header - stream->filled};
}

/* Large frames are read straight into place. False as for advance. */
static bool read_frames(byte_stream_t *stream)
{
    uint8_t ahead[READ_AHEAD_BYTES];
    struct iovec parts[] = {unfilled_part(stream), {ahead, sizeof ahead}};
    ssize_t got = readv(stream->in, parts, 2);
    if (got < 0 && (errno == EAGAIN || errno == EINTR))
        return true;
    if (got <= 0) {
        end_reading(stream, got < 0           ? strerror(errno)
                            : stream->refused ? strerror(ECONNREFUSED)
                                              : "the connection was closed");
        return false;
    }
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

static void destroy(void *context)
{
    byte_stream_t *stream = context;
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
    static const link_carrier_t methods = {start_reading, send_frame, destroy, catch_up, flush};
    byte_stream_t *stream = NEW(byte_stream_t);
    *stream = (byte_stream_t){loop, link_create(&methods, stream, out), .in = in, .out = out};
    fd_set_nonblocking(out);
    if (in != out && in >= 0)
        fd_set_nonblocking(in);
    return stream->link;
}

link_t *stream_link(loop_t *loop, int fd)
{
    return stream_link_over(loop, fd, fd);
}
