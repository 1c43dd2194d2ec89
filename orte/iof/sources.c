/* Reads the pipes of one job's ranks, and sends what they print in whole lines, so that the head
 * can mix ranks without mixing their lines. The start of a line is sent alone only if it looks like
 * a prompt, or is too long to hold.
 *
 * Without credit the pipes are not read. They fill, and the ranks block in write(), so nothing is
 * dropped and the daemon's memory stays bounded. */
#include "orte/iof/sources.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include "opal/util/bounds.h"
#include "orte/iof/outlet.h"

/* How long the start of a line is held back, in case the rest follows. */
#define PROMPT_SECONDS 0.05

enum { STDIO_BLOCK = 4096, USUAL_PIPE_BYTES = 64 << 10, BUSY_PIPE_BYTES = 256 << 10 };

typedef struct source {
    sources_t *all;
    uint32_t rank;
    stream_t stream;
    int fd;
    watch_t *readable, *prompt;
    packer_t pending; /* what has been read of an unfinished line */
    uint64_t total;
    bool mid_line; /* the head has the start of a line, and others may be waiting for its end */
    bool was_busy; /* the pipe has been full, and a larger one has been asked for */
    struct source *prev, *next;
} source_t;

struct sources {
    overlay_t *overlay;
    const job_t *job;
    source_t *open;
    outlet_t outlet;
    bool draining;
    callback_fn *all_closed;
    void *context;
};

void sources_insert(sources_t *sources, uint32_t rank, const char *text)
{
    outlet_send(&sources->outlet, rank, STREAM_STDERR, span_of_text(text));
}

static size_t pending_size(const source_t *source)
{
    return source->pending.bytes->size;
}

static const uint8_t *pending_data(const source_t *source)
{
    return source->pending.bytes->data;
}

/* Sends the first `size` pending bytes, in the buffer that they were read into. */
static void send_pending(source_t *source, size_t size)
{
    if (size == 0)
        return;
    packer_t rest = {0};
    pack_raw(&rest, pending_data(source) + size, pending_size(source) - size);
    pack_space(&rest, 0);
    source->mid_line = pending_data(source)[size - 1] != '\n';
    timer_cancel(source->prompt);
    outlet_send(
        &source->all->outlet, source->rank, source->stream,
        (span_t){.owner = source->pending.bytes, .data = pending_data(source), .size = size});
    bytes_unref(source->pending.bytes);
    source->pending = rest;
}

static void source_destroy(source_t *source)
{
    DL_DELETE(source->all->open, source);
    watch_destroy(source->readable);
    watch_destroy(source->prompt);
    close(source->fd);
    bytes_unref(source->pending.bytes);
    free(source);
}

static bool has_open_stream(const sources_t *sources, uint32_t rank)
{
    const source_t *source;
    DL_SEARCH_SCALAR(sources->open, source, rank, rank);
    return source != NULL;
}

/* An empty message tells the head that a line will never be finished. */
static void finish(source_t *source)
{
    sources_t *sources = source->all;
    send_pending(source, pending_size(source));
    if (source->mid_line)
        outlet_send(&sources->outlet, source->rank, source->stream, (span_t){0});
    uint32_t rank = source->rank;
    source_destroy(source);
    if (sources->job->options.outlives_ranks && !has_open_stream(sources, rank))
        overlay_tell_head(
            sources->overlay,
            &(message_t){.type = MSG_OUTPUT_ENDED, .job = sources->job->id, .rank = rank});
    if (!sources->open)
        sources->all_closed(sources->context);
}

/* Text that ends exactly at the end of a stdio buffer is no prompt, and the rest of its line may
 * be minutes away. */
static bool is_cut_by_stdio(const source_t *source)
{
    return source->total % STDIO_BLOCK == 0 && source->all->job->map.size > 1 &&
           !memchr(pending_data(source), '\0', pending_size(source));
}

static void pass_on(source_t *source, size_t fresh)
{
    size_t size = pending_size(source);
    const uint8_t *newline = memrchr(pending_data(source) + size - fresh, '\n', fresh);
    bool is_alone = source->all->job->map.size == 1 && source->all->job->parent.job == 0;
    if (is_alone || (!newline && size > MAX_LINE_BYTES))
        send_pending(source, size);
    else if (newline)
        send_pending(source, (size_t) (newline + 1 - pending_data(source)));
    if (pending_size(source) > 0 && is_cut_by_stdio(source))
        timer_cancel(source->prompt);
    else if (pending_size(source) > 0 && !timer_is_set(source->prompt))
        timer_set(source->prompt, PROMPT_SECONDS);
}

static size_t bytes_waiting(const source_t *source)
{
    int waiting = 0;
    ioctl(source->fd, FIONREAD, &waiting);
    return (size_t) waiting;
}

static void on_prompt(void *context)
{
    source_t *source = context;
    if (outlet_is_open(&source->all->outlet, source->mid_line) &&
        (bytes_waiting(source) == 0 || memchr(pending_data(source), '\r', pending_size(source))))
        send_pending(source, pending_size(source));
    else
        timer_set(source->prompt, PROMPT_SECONDS);
}

static void on_readable(void *context)
{
    source_t *source = context;
    if (!outlet_is_open(&source->all->outlet, source->mid_line) &&
        bytes_waiting(source) > 0) { /* end of file needs no credit */
        watch_enable(source->readable, false);
        return;
    }
    size_t room = MAX(bytes_waiting(source), 1);
    if (room >= USUAL_PIPE_BYTES && !source->was_busy) {
        source->was_busy = true;
        fcntl(source->fd, F_SETPIPE_SZ, BUSY_PIPE_BYTES);
    }
    ssize_t got = read(source->fd, pack_space(&source->pending, room), room);
    source->pending.bytes->size -= room - (size_t) MAX(got, 0);
    if (got > 0) {
        source->total += (uint64_t) got;
        pass_on(source, (size_t) got);
        if (source->all->draining)
            watch_trigger(source->readable);
    } else if (got == 0 || errno != EAGAIN || source->all->draining) {
        finish(source);
    }
}

/* Programs buffer by lines only when they write to a terminal. This terminal changes no bytes. */
static bool open_terminal(int ends[2])
{
    ends[0] = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
    ends[1] = ends[0] >= 0 && unlockpt(ends[0]) == 0
                  ? ioctl(ends[0], TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC)
                  : -1;
    struct termios modes;
    if (ends[1] >= 0 && tcgetattr(ends[1], &modes) == 0) {
        cfmakeraw(&modes);
        tcsetattr(ends[1], TCSANOW, &modes);
        return true;
    }
    fd_close(&ends[0]);
    fd_close(&ends[1]);
    return false;
}

int sources_open(sources_t *sources, uint32_t rank, stream_t stream, bool as_terminal)
{
    int ends[2];
    if (!(as_terminal && open_terminal(ends)) && pipe2(ends, O_CLOEXEC) != 0)
        return -1;
    fd_set_nonblocking(ends[0]);
    source_t *source = NEW(source_t);
    *source = (source_t){
        .all = sources,
        .rank = rank,
        .stream = stream,
        .fd = ends[0],
        .readable = watch_fd(overlay_loop(sources->overlay), ends[0], EV_READ, on_readable, source),
        .prompt = watch_timer(overlay_loop(sources->overlay), on_prompt, source)};
    pack_space(&source->pending, 0);
    DL_APPEND(sources->open, source);
    return ends[1];
}

/* Starts with a different stream each time, so that none is starved. */
static void resume(sources_t *sources)
{
    source_t *first = sources->open;
    if (first && first->next) {
        DL_DELETE(sources->open, first);
        DL_APPEND(sources->open, first);
    }
    for (source_t *source = sources->open; source; source = source->next) {
        watch_enable(source->readable, true);
        watch_trigger(source->readable);
    }
}

void sources_grant(sources_t *sources, size_t credit)
{
    if (outlet_grant(&sources->outlet, credit))
        resume(sources);
}

void sources_drain(sources_t *sources)
{
    if (!sources->draining)
        resume(sources);
    sources->draining = true;
}

void sources_abandon(sources_t *sources)
{
    sources->outlet.is_abandoned = true;
    resume(sources);
}

bool sources_are_closed(const sources_t *sources)
{
    return !sources->open;
}

sources_t *sources_create(overlay_t *overlay, const job_t *job, callback_fn *all_closed,
                          void *context)
{
    sources_t *sources = NEW(sources_t);
    *sources = (sources_t){.overlay = overlay,
                           .job = job,
                           .outlet = outlet_for(overlay, job),
                           .all_closed = all_closed,
                           .context = context};
    return sources;
}

void sources_destroy(sources_t *sources)
{
    source_t *source, *next;
    DL_FOREACH_SAFE (sources->open, source, next)
        source_destroy(source);
    free(sources);
}
