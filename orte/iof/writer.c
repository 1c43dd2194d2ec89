/* The loop adds tasks to a queue; the thread moves them to a second list when they are done, and
 * rings a bell for the loop. After `destroy`, the thread frees the writer.
 *
 * Every child starts with copies of the daemon's descriptors, and closing a copy flushes the file.
 * One job's output on a hung file system would so stop every later rank on the host. The thread
 * therefore has a table of descriptors of its own, and the user's files are open only there. */
#include "orte/iof/writer.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "opal/sys/children.h"
#include "opal/sys/files.h"
#include "opal/util/containers.h"
#include "opal/util/text.h"
#include "orte/iof/label.h"

typedef struct task {
    write_t write;
    int error;
    struct task *prev, *next;
} task_t;

enum { BELL = STREAMS, WRITER_FDS };

typedef struct {
    writer_t base;
    loop_t *loop;
    int fds[WRITER_FDS]; /* in the loop's table; the streams are -1 once they are closed there */
    watch_t *reporter, *bell_watch; /* there is a thread if there is the second */
    size_t unreported;
    bool *was_destroyed; /* for a report that is under way */
    sem_t has_table;
    bool has_own_table, is_settled; /* the second once the loop has waited for the first */

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t has_work;
    task_t *queue; /* the thread is working on the first */
    task_t *done;
    bool quitting;
} thread_writer_t;

static void name_attempt(write_t *write)
{
    struct stat status;
    if (write->restart_count == 0 || (stat(write->path, &status) == 0 && !S_ISREG(status.st_mode)))
        return;
    char *numbered = xasprintf("%s" RESTART_SUFFIX "%u", write->path, write->restart_count);
    free(write->path);
    write->path = numbered;
}

static int write_file(write_t *write)
{
    name_attempt(write);
    if (write->fresh)
        file_make_folders(write->path);
    int fd = open(write->path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    if (fd < 0)
        return errno;
    int error = write_fully(fd, write->data.data, write->data.size) ? 0 : errno;
    return close(fd) != 0 && !error ? errno : error;
}

static int perform(const int fds[STREAMS], write_t *write)
{
    if (write->earlier)
        return earlier_move(write->earlier) ? 0 : EEXIST;
    if (write->path)
        return write_file(write);
    return write->stream == STREAMS ||
                   write_fully(fds[write->stream], write->data.data, write->data.size)
               ? 0
               : errno;
}

static void free_tasks(task_t *tasks)
{
    task_t *task, *next;
    DL_FOREACH_SAFE (tasks, task, next) {
        bytes_unref(task->write.data.owner);
        free(task->write.path);
        earlier_destroy(task->write.earlier);
        free(task);
    }
}

static void report_done(void *context)
{
    thread_writer_t *writer = context;
    bool was_destroyed = false;
    writer->was_destroyed = &was_destroyed;
    eventfd_read(writer->fds[BELL], &(eventfd_t){0});
    pthread_mutex_lock(&writer->lock);
    task_t *done = writer->done;
    writer->done = NULL;
    pthread_mutex_unlock(&writer->lock);
    for (const task_t *task = done; task && !was_destroyed; task = task->next) {
        writer->unreported--;
        writer->base.written(writer->base.context, &task->write, task->error);
    }
    if (!was_destroyed)
        writer->was_destroyed = NULL;
    free_tasks(done);
}

static void free_writer(thread_writer_t *writer)
{
    for (size_t i = 0; i < WRITER_FDS; i++)
        fd_close_later(&writer->fds[i]);
    free_tasks(writer->queue);
    free_tasks(writer->done);
    free(writer);
}

static task_t *await_task(thread_writer_t *writer, task_t *finished, int bell)
{
    pthread_mutex_lock(&writer->lock);
    if (finished) {
        if (!writer->done)
            eventfd_write(bell, 1);
        DL_DELETE(writer->queue, finished);
        DL_APPEND(writer->done, finished);
    }
    while (!writer->queue && !writer->quitting)
        pthread_cond_wait(&writer->has_work, &writer->lock);
    task_t *task = writer->quitting ? NULL : writer->queue;
    pthread_mutex_unlock(&writer->lock);
    return task;
}

static void *work(void *context)
{
    thread_writer_t *writer = context;
    int fds[WRITER_FDS];
    memcpy(fds, writer->fds, sizeof fds);
    writer->has_own_table = fds_unshare();
    sem_post(&writer->has_table);
    if (writer->has_own_table) {
        fds_keep_only(fds, WRITER_FDS);
        memcpy(fds, (int[WRITER_FDS]){0, 1, 2}, sizeof fds);
    }
    for (task_t *task = NULL; (task = await_task(writer, task, fds[BELL]));)
        task->error = perform(fds, &task->write);
    free_writer(writer);
    return NULL;
}

/* Returns an errno. */
static int start_thread(thread_writer_t *writer)
{
    pthread_t thread;
    if ((writer->fds[BELL] = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) < 0)
        return errno;
    int error = pthread_create(&thread, NULL, work, writer);
    if (error) {
        fd_close(&writer->fds[BELL]);
        return error;
    }
    pthread_detach(thread);
    writer->bell_watch = watch_fd(writer->loop, writer->fds[BELL], EV_READ, report_done, writer);
    return 0;
}

/* Leaves the streams open only in the thread's table, if it has one. */
static void hand_over_streams(thread_writer_t *writer)
{
    while (sem_wait(&writer->has_table) != 0)
        continue;
    writer->is_settled = true;
    for (size_t i = 0; writer->has_own_table && i < STREAMS; i++)
        fd_close_later(&writer->fds[i]);
}

static void add(writer_t *base, const write_t *write)
{
    thread_writer_t *writer = (thread_writer_t *) base;
    task_t *task = NEW(task_t);
    *task = (task_t){.write = *write, .error = writer->bell_watch ? 0 : start_thread(writer)};
    bytes_ref(write->data.owner);
    writer->unreported++;
    if (task->error) {
        DL_APPEND(writer->done, task);
        watch_trigger(writer->reporter);
        return;
    }
    pthread_mutex_lock(&writer->lock);
    DL_APPEND(writer->queue, task);
    pthread_mutex_unlock(&writer->lock);
    pthread_cond_signal(&writer->has_work);
}

static void destroy(writer_t *base)
{
    thread_writer_t *writer = (thread_writer_t *) base;
    if (writer->was_destroyed)
        *writer->was_destroyed = true;
    watch_destroy(writer->reporter);
    if (!writer->bell_watch) {
        free_writer(writer);
        return;
    }
    watch_destroy(writer->bell_watch);
    if (!writer->is_settled)
        hand_over_streams(writer);
    pthread_mutex_lock(&writer->lock);
    if (writer->has_own_table)
        fd_close(&writer->fds[BELL]);
    writer->quitting = true;
    pthread_cond_signal(&writer->has_work);
    pthread_mutex_unlock(&writer->lock);
}

static bool is_idle(const writer_t *base)
{
    return ((const thread_writer_t *) base)->unreported == 0;
}

writer_t *thread_writer_create(loop_t *loop, const int fds[STREAMS])
{
    struct stat out = {0}, err = {0};
    bool is_one = fd_identify(fds[0], &out) && fd_identify(fds[1], &err) &&
                  out.st_dev == err.st_dev && out.st_ino == err.st_ino;
    thread_writer_t *writer = NEW(thread_writer_t);
    *writer = (thread_writer_t){
        .base = {.has_one_screen = is_one, .add = add, .is_idle = is_idle, .destroy = destroy},
        .loop = loop,
        .fds = {fds[0], fds[1], -1},
        .reporter = watch_timer(loop, report_done, writer),
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .has_work = PTHREAD_COND_INITIALIZER};
    sem_init(&writer->has_table, 0, 0);
    if ((S_ISREG(out.st_mode) || S_ISREG(err.st_mode)) && start_thread(writer) == 0)
        hand_over_streams(writer);
    return &writer->base;
}
