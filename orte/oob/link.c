#include "orte/oob/link.h"

#include <errno.h>
#include <event2/buffer.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/uio.h>
#include <unistd.h>

#include "opal/util/loop.h"

enum { READ_AHEAD_BYTES = 8192, FLUSH_MILLISECONDS = 1000 };

struct link {
    int in, out;
    watch_t *readable, *writable;
    struct evbuffer *queue;
    const link_handlers_t *handlers;
    void *context;
    size_t limit;
    uint8_t header[FRAME_HEADER_BYTES];
    bytes_t *frame; /* being read; NULL while its header is */
    size_t filled;
    bool heard;
    bool refused; /* a write took that error, so the reader sees only the end */
    bool dispatching, doomed;
};

static void on_writable(void *context)
{
    link_t *link = context;
    /* A broken stream is left for the reading side to report, after what it has yet to deliver. */
    if (evbuffer_write(link->queue, link->out) < 0 && errno != EAGAIN && errno != EINTR) {
        link->refused |= errno == ECONNREFUSED;
        evbuffer_drain(link->queue, evbuffer_get_length(link->queue));
    }
    watch_enable(link->writable, evbuffer_get_length(link->queue) > 0);
}

link_t *link_create(int fd)
{
    link_t *link = NEW(link_t);
    link->in = link->out = fd;
    fd_set_nonblocking(fd);
    return link;
}

void link_read_from(link_t *link, int fd)
{
    link->in = fd;
    fd_set_nonblocking(fd);
}

void link_destroy(link_t *link)
{
    if (!link || (link->doomed = link->dispatching))
        return;
    watch_destroy(link->readable);
    watch_destroy(link->writable);
    if (link->queue)
        evbuffer_free(link->queue);
    if (link->in != link->out)
        close(link->in);
    close(link->out);
    bytes_unref(link->frame);
    free(link);
}

static void release_frame(const void *data, size_t size, void *frame)
{
    bytes_unref(frame);
}

void link_send_frame(link_t *link, bytes_t *frame)
{
    size_t sent = 0;
    if (!link->queue || evbuffer_get_length(link->queue) == 0) {
        ssize_t written = write(link->out, frame->data, frame->size);
        link->refused |= written < 0 && errno == ECONNREFUSED;
        sent = (size_t) MAX(written, 0);
    }
    if (sent == frame->size)
        return;
    if (!link->queue) {
        link->queue = evbuffer_new();
        link->writable = watch_fd(link->out, EV_WRITE, on_writable, link);
    }
    if (!link->queue || evbuffer_add_reference(link->queue, frame->data + sent, frame->size - sent,
                                               release_frame, bytes_ref(frame)) != 0)
        out_of_memory();
    watch_enable(link->writable, true);
}

void link_send(link_t *link, packer_t *message)
{
    bytes_t *frame = message_finish(message, 0, 0);
    if (link)
        link_send_frame(link, frame);
    bytes_unref(frame);
}

void link_send_bare(link_t *link, message_type_t type)
{
    packer_t message = message_begin(type);
    link_send(link, &message);
}

void link_flush(link_t *link)
{
    while (link && link->queue && evbuffer_get_length(link->queue) > 0 &&
           poll(&(struct pollfd){.fd = link->out, .events = POLLOUT}, 1, FLUSH_MILLISECONDS) > 0)
        on_writable(link);
}

/* Acts on a header or a frame that is complete. False if the header is not acceptable. */
static bool advance(link_t *link)
{
    if (!link->frame && link->filled == sizeof link->header) {
        size_t size;
        if (!frame_check_header(link->header, link->limit, &size))
            return false;
        link->frame = bytes_create(size);
        memcpy(link->frame->data, link->header, sizeof link->header);
    }
    if (link->frame && link->filled == link->frame->size) {
        message_t message = message_open(link->frame);
        link->frame = NULL;
        link->filled = 0;
        link->handlers->message(link->context, &message);
        bytes_unref(message.frame);
    }
    return true;
}

static struct iovec unfilled_part(link_t *link)
{
    if (link->frame)
        return (struct iovec){link->frame->data + link->filled, link->frame->size - link->filled};
    return (struct iovec){link->header + link->filled, sizeof link->header - link->filled};
}

/* Large frames are read straight into place. Returns why the link is finished, or NULL. */
static const char *read_frames(link_t *link)
{
    uint8_t ahead[READ_AHEAD_BYTES];
    struct iovec parts[] = {unfilled_part(link), {ahead, sizeof ahead}};
    ssize_t got = readv(link->in, parts, 2);
    if (got == 0)
        return link->refused ? strerror(ECONNREFUSED) : "the connection was closed";
    if (got < 0)
        return errno == EAGAIN || errno == EINTR ? NULL : strerror(errno);
    link->heard = true;
    size_t taken = MIN((size_t) got, parts[0].iov_len), extra = (size_t) got - taken;
    for (size_t at = 0;;) {
        link->filled += taken;
        if (!advance(link))
            return "it sent something that is not this version's protocol";
        if (at == extra || link->doomed)
            return NULL;
        struct iovec part = unfilled_part(link);
        taken = MIN(part.iov_len, extra - at);
        memcpy(part.iov_base, ahead + at, taken);
        at += taken;
    }
}

static void on_readable(void *context)
{
    link_t *link = context;
    link->dispatching = true;
    const char *why = read_frames(link);
    if (why && !link->doomed) {
        watch_enable(link->readable, false);
        link->handlers->closed(link->context, why);
    }
    link->dispatching = false;
    if (link->doomed)
        link_destroy(link);
}

void link_listen(link_t *link, size_t limit, const link_handlers_t *handlers, void *context)
{
    link->limit = limit;
    link->handlers = handlers;
    link->context = context;
    if (!link->readable)
        link->readable = watch_fd(link->in, EV_READ, on_readable, link);
}

void link_catch_up(link_t *link)
{
    for (int waiting;
         !link->dispatching && ioctl(link->in, FIONREAD, &waiting) == 0 && waiting > 0;)
        on_readable(link);
}

bool link_was_heard(link_t *link)
{
    bool heard = link->heard;
    link->heard = false;
    return heard;
}

int link_fd(const link_t *link)
{
    return link->out;
}
