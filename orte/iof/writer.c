#include "orte/iof/writer.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/stat.h>
#include <unistd.h>

#include "opal/util/containers.h"
#include "opal/util/files.h"
#include "opal/util/loop.h"
#include "opal/util/text.h"
#include "orte/iof/label.h"

typedef struct task {
    write_t write;
    int error;
    struct task *prev, *next;
} task_t;

typedef struct {
    writer_t base; /* its `written` is NULL once it is destroyed */
    loop_t *loop;
    int fds[STREAMS];
    size_t unreported;
    bool has_thread;
    pthread_t thread;

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t has_work;
    task_t *queue; /* the thread is working on the first */
    task_t *done;  /* a report has been posted if there are any */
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

static int perform(const thread_writer_t *writer, write_t *write)
{
    if (write->earlier)
        return earlier_move(write->earlier) ? 0 : EEXIST;
    if (write->path)
        return write_file(write);
    return write->stream == STREAMS ||
                   write_fully(writer->fds[write->stream], write->data.data, write->data.size)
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
    pthread_mutex_lock(&writer->lock);
    task_t *done = writer->done;
    writer->done = NULL;
    pthread_mutex_unlock(&writer->lock);
    for (const task_t *task = done; task && writer->base.written; task = task->next) {
        writer->unreported--;
        writer->base.written(writer->base.context, &task->write, task->error);
    }
    free_tasks(done);
}

static void free_writer(void *context)
{
    thread_writer_t *writer = context;
    for (size_t i = 0; i < STREAMS; i++)
        close(writer->fds[i]);
    free_tasks(writer->queue);
    free(writer);
}

static task_t *await_task(thread_writer_t *writer, task_t *finished)
{
    pthread_mutex_lock(&writer->lock);
    if (finished) {
        if (!writer->done)
            loop_post(writer->loop, report_done, writer);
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
    for (task_t *task = NULL; (task = await_task(writer, task));)
        task->error = perform(writer, &task->write);
    loop_post(writer->loop, free_writer, writer); /* after any report that is still on its way */
    return NULL;
}

static void add(writer_t *base, const write_t *write)
{
    thread_writer_t *writer = (thread_writer_t *) base;
    task_t *task = NEW(task_t);
    task->write = *write;
    bytes_ref(write->data.owner);
    writer->unreported++;
    pthread_mutex_lock(&writer->lock);
    DL_APPEND(writer->queue, task);
    pthread_mutex_unlock(&writer->lock);
    pthread_cond_signal(&writer->has_work);
    if (!writer->has_thread && pthread_create(&writer->thread, NULL, work, writer) != 0)
        out_of_memory();
    writer->has_thread = true;
}

static void destroy(writer_t *base)
{
    thread_writer_t *writer = (thread_writer_t *) base;
    writer->base.written = NULL;
    if (!writer->has_thread) {
        free_writer(writer);
        return;
    }
    pthread_mutex_lock(&writer->lock);
    writer->quitting = true;
    pthread_mutex_unlock(&writer->lock);
    pthread_cond_signal(&writer->has_work);
    pthread_detach(writer->thread);
}

static bool is_idle(const writer_t *base)
{
    return ((const thread_writer_t *) base)->unreported == 0;
}

writer_t *thread_writer_create(loop_t *loop, const int fds[STREAMS])
{
    struct stat out, err;
    bool is_one = fstat(fds[0], &out) == 0 && fstat(fds[1], &err) == 0 &&
                  out.st_dev == err.st_dev && out.st_ino == err.st_ino;
    thread_writer_t *writer = NEW(thread_writer_t);
    *writer = (thread_writer_t){
        .base = {.has_one_screen = is_one, .add = add, .is_idle = is_idle, .destroy = destroy},
        .loop = loop,
        .fds = {fds[0], fds[1]},
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .has_work = PTHREAD_COND_INITIALIZER};
    return &writer->base;
}
