#include "orte/iof/feed.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "opal/util/containers.h"
#include "opal/util/loop.h"

typedef struct reader {
    feed_t *feed;
    int fd;
    watch_t *writable;
    size_t taken; /* of the chunk */
    struct reader *prev, *next;
} reader_t;

struct feed {
    overlay_t *overlay;
    uint32_t job;
    reader_t *readers;
    bool started, has_chunk;
    span_t chunk;
    size_t busy; /* readers that have not taken all of it */
};

static void reader_destroy(reader_t *reader)
{
    DL_DELETE(reader->feed->readers, reader);
    watch_destroy(reader->writable);
    close(reader->fd);
    free(reader);
}

static void count_down(feed_t *feed)
{
    if (--feed->busy > 0)
        return;
    bytes_unref(feed->chunk.owner);
    feed->chunk = (span_t){0};
    feed->has_chunk = false;
    overlay_tell_head(feed->overlay, &(message_t){.type = MSG_INPUT_TAKEN,
                                                  .job = feed->job,
                                                  .wants_more = feed->readers != NULL});
}

static void on_writable(void *context)
{
    reader_t *reader = context;
    feed_t *feed = reader->feed;
    ssize_t written = feed->chunk.size ? write(reader->fd, feed->chunk.data + reader->taken,
                                               feed->chunk.size - reader->taken)
                                       : 0;
    bool is_over = written == 0 || (written < 0 && errno != EAGAIN);
    reader->taken += (size_t) MAX(written, 0);
    bool has_more = !is_over && reader->taken < feed->chunk.size;
    watch_enable(reader->writable, has_more);
    if (is_over)
        reader_destroy(reader);
    if (!has_more)
        count_down(feed);
}

static void hand_out(feed_t *feed)
{
    if (!feed->started || !feed->has_chunk)
        return;
    feed->busy = 1;
    reader_t *reader, *next;
    DL_FOREACH_SAFE (feed->readers, reader, next) {
        feed->busy++;
        reader->taken = 0;
        on_writable(reader);
    }
    count_down(feed);
}

void feed_start(feed_t *feed)
{
    feed->started = true;
    hand_out(feed);
}

void feed_write(feed_t *feed, span_t chunk)
{
    if (feed->has_chunk)
        return;
    feed->chunk = chunk;
    feed->has_chunk = true;
    bytes_ref(chunk.owner);
    hand_out(feed);
}

int feed_open(feed_t *feed)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return -1;
    fd_set_nonblocking(ends[1]);
    reader_t *reader = NEW(reader_t);
    *reader = (reader_t){
        .feed = feed,
        .fd = ends[1],
        .writable = watch_fd(overlay_loop(feed->overlay), ends[1], EV_WRITE, on_writable, reader)};
    watch_enable(reader->writable, false);
    DL_APPEND(feed->readers, reader);
    return ends[0];
}

feed_t *feed_create(overlay_t *overlay, uint32_t job)
{
    feed_t *feed = NEW(feed_t);
    *feed = (feed_t){.overlay = overlay, .job = job};
    return feed;
}

void feed_destroy(feed_t *feed)
{
    if (feed->has_chunk) /* other hosts may still want more */
        overlay_tell_head(feed->overlay, &(message_t){.type = MSG_INPUT_TAKEN, .job = feed->job});
    reader_t *reader, *next;
    DL_FOREACH_SAFE (feed->readers, reader, next)
        reader_destroy(reader);
    bytes_unref(feed->chunk.owner);
    free(feed);
}
