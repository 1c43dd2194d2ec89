/* One lock guards the queue and the state of every call. Whichever comes last, the end of the work
 * or the owner's letting go, frees the call. Threads never exit, because the kernel sends a child
 * its parent-death signal when the thread that made the child ends. */
#include "opal/util/blocking.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "opal/util/containers.h"

enum { STACK_BYTES = 4 << 20 };

struct call {
    const call_type_t *type;
    void *data, *owner;
    watch_t *finisher;
    pid_t thread; /* 0 until one has taken the call */
    bool is_over, is_abandoned;
    char path[PATH_MAX];
    call_t *prev, *next;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
    pthread_cond_t has_work, has_result;
    call_t *queue;
    size_t idle; /* threads, less the calls in the queue */
} pool;

static _Thread_local call_t *current;

static void destroy(call_t *call)
{
    call->type->release(call->data);
    free(call);
}

/* Entered and left with the lock held. */
static void run(call_t *call)
{
    DL_DELETE(pool.queue, call);
    call->thread = (pid_t) syscall(SYS_gettid);
    pthread_mutex_unlock(&lock);
    current = call;
    call->type->work(call->data);
    current = NULL;
    pthread_mutex_lock(&lock);
    call->is_over = true;
    pthread_cond_broadcast(&pool.has_result);
    if (call->finisher)
        watch_trigger(call->finisher);
    if (call->is_abandoned) {
        pthread_mutex_unlock(&lock);
        destroy(call);
        pthread_mutex_lock(&lock);
    }
    pool.idle++;
}

static _Noreturn void *serve(void *unused)
{
    pthread_mutex_lock(&lock);
    for (;;) {
        if (pool.queue)
            run(pool.queue);
        else
            pthread_cond_wait(&pool.has_work, &lock);
    }
}

static void lock_pool(void)
{
    pthread_mutex_lock(&lock);
}

static void unlock_pool(void)
{
    pthread_mutex_unlock(&lock);
}

/* Also for the child of a fork, which has none of the threads. */
static void empty_pool(void)
{
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&pool.has_work, NULL);
    pthread_cond_init(&pool.has_result, &monotonic);
    pthread_condattr_destroy(&monotonic);
    pool.queue = NULL;
    pool.idle = 0;
    unlock_pool();
}

static void open_pool(void)
{
    lock_pool();
    empty_pool();
    pthread_atfork(lock_pool, unlock_pool, empty_pool);
}

/* The thread blocks every signal, so that the loop gets them all. Returns an errno. */
static int add_thread(void)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_t thread;
    int error = pthread_create(&thread, &attributes, serve, NULL);
    pthread_attr_destroy(&attributes);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pool.idle += error == 0;
    return error;
}

static void finish(void *context)
{
    call_t *call = context;
    call->type->done(call->owner, call->data);
    call_abandon(call);
}

call_t *call_start(loop_t *loop, const call_type_t *type, void *data, void *owner)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, open_pool);
    call_t *call = NEW(call_t);
    *call = (call_t){.type = type, .data = data, .owner = owner};
    lock_pool();
    int error = pool.idle > 0 ? 0 : add_thread();
    if (!error) {
        call->finisher = loop ? watch_timer(loop, finish, call) : NULL;
        DL_APPEND(pool.queue, call);
        pool.idle--;
    }
    unlock_pool();
    if (!error) {
        pthread_cond_signal(&pool.has_work);
        return call;
    }
    destroy(call);
    errno = error;
    return NULL;
}

void call_abandon(call_t *call)
{
    if (!call)
        return;
    lock_pool();
    watch_destroy(call->finisher);
    call->finisher = NULL;
    call->is_abandoned = true;
    bool is_over = call->is_over;
    unlock_pool();
    if (is_over)
        destroy(call);
}

bool call_wait(call_t *call, double seconds)
{
    double until = monotonic_seconds() + seconds;
    struct timespec deadline = {.tv_sec = (time_t) until};
    deadline.tv_nsec = (long) ((until - (double) deadline.tv_sec) * 1e9);
    lock_pool();
    while (!call->is_over && pthread_cond_timedwait(&pool.has_result, &lock, &deadline) == 0)
        continue;
    bool is_over = call->is_over;
    unlock_pool();
    return is_over;
}

static bool is_asleep(const call_t *call)
{
    char path[64], stat[128] = "";
    lock_pool();
    pid_t thread = call->thread;
    unlock_pool();
    snprintf(path, sizeof path, "/proc/self/task/%d/stat", thread);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    bool is_runnable = fd >= 0 && read(fd, stat, sizeof stat - 1) > 0 && strstr(stat, ") R ");
    fd_close(&fd);
    return thread && !is_runnable;
}

bool call_wait_unless_stuck(call_t *call, double seconds)
{
    int times_asleep = 0; /* once could be a short wait for a lock */
    while (times_asleep < 2 && !call_wait(call, seconds / 2))
        times_asleep = is_asleep(call) ? times_asleep + 1 : 0;
    return call_wait(call, 0);
}

void call_note_path(const char *path)
{
    if (!current)
        return;
    lock_pool();
    snprintf(current->path, sizeof current->path, "%s", path);
    unlock_pool();
}

const char *call_path(const call_t *call)
{
    static char path[PATH_MAX];
    lock_pool();
    memcpy(path, call->path, strlen(call->path) + 1);
    unlock_pool();
    return path;
}

static void close_descriptor(void *fd)
{
    fd_close(fd);
}

/* If there is no thread for it, the descriptor is closed here after all. */
void fd_close_later(int *fd)
{
    static const call_type_t closing = {.work = close_descriptor, .release = free};
    call_t *call = *fd < 0 ? NULL : call_start(NULL, &closing, xmemdup(fd, sizeof *fd), NULL);
    if (call)
        *fd = -1;
    call_abandon(call);
    fd_close(fd);
}
