/* One lock guards the queue and the state of every call. Whichever comes last, the end of the work
 * or the owner's letting go, frees the call. A call's trace takes no lock, because a child
 * that shares our memory writes to the trace too, and may be killed at any instruction. */
#include "opal/sys/blocking.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "opal/util/containers.h"

enum { STACK_BYTES = 4 << 20, MOST_IDLE_THREADS = 8, CHECKS_PER_LIMIT = 8 };

#define SEEK_PATIENCE 0.25

struct call {
    const call_type_t *type;
    void *data, *owner;
    loop_t *loop;
    watch_t *finisher, *limiter;
    double limit;
    gave_up_fn *gave_up;
    bool is_over, is_abandoned;
    trace_t trace;
    call_t *prev, *next;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
    pthread_cond_t has_work, has_result;
    call_t *queue;
    size_t threads;
    size_t idle; /* threads, less the calls in the queue */
} pool;

static _Thread_local trace_t *own_trace;
static _Thread_local bool is_parent;

static void destroy(call_t *call)
{
    call->type->release(call->data);
    free(call);
}

/* Entered and left with the lock held. */
static void run(call_t *call)
{
    DL_DELETE(pool.queue, call);
    pthread_mutex_unlock(&lock);
    trace_this_thread(&call->trace);
    call->type->work(call->data);
    trace_this_thread(NULL);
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

static void *serve(void *unused)
{
    pthread_setname_np(pthread_self(), "rollcall-call");
    pthread_mutex_lock(&lock);
    while (pool.queue || is_parent || pool.idle <= MOST_IDLE_THREADS) {
        if (pool.queue)
            run(pool.queue);
        else
            pthread_cond_wait(&pool.has_work, &lock);
    }
    pool.idle--;
    pool.threads--;
    pthread_mutex_unlock(&lock);
    return NULL;
}

void call_keep_thread(void)
{
    is_parent = true;
}

static void lock_pool(void)
{
    pthread_mutex_lock(&lock);
}

static void unlock_pool(void)
{
    pthread_mutex_unlock(&lock);
}

bool calls_are_running(void)
{
    lock_pool();
    bool any = pool.idle < pool.threads;
    unlock_pool();
    return any;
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
    pool.threads = pool.idle = 0;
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
    pool.threads += error == 0;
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
    *call = (call_t){.type = type, .data = data, .owner = owner, .loop = loop};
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
    watch_destroy(call->limiter);
    lock_pool();
    watch_destroy(call->finisher);
    call->finisher = NULL;
    call->is_abandoned = true;
    bool is_over = call->is_over;
    unlock_pool();
    if (is_over)
        destroy(call);
}

static void check_limit(void *context)
{
    call_t *call = context;
    const char *path = call_stuck_path(call, call->limit);
    if (!path || call->trace.is_essential) {
        timer_set(call->limiter, call->limit / CHECKS_PER_LIMIT);
        return;
    }
    call->gave_up(call->owner, path);
    call_abandon(call);
}

void call_set_essential(bool is_essential)
{
    call_note_path("");
    own_trace->is_essential = is_essential;
}

void call_limit(call_t *call, double seconds, gave_up_fn *gave_up)
{
    if (call->limiter)
        return;
    call->limit = seconds;
    call->gave_up = gave_up;
    call->limiter = watch_timer(call->loop, check_limit, call);
    timer_set(call->limiter, seconds / CHECKS_PER_LIMIT);
}

bool call_wait(call_t *call, double seconds)
{
    double until = monotonic_seconds() + seconds;
    struct timespec deadline = {.tv_sec = (time_t) until};
    deadline.tv_nsec = (long) ((until - (double) deadline.tv_sec) * 1e9);
    lock_pool();
    while (!call->is_over && seconds > 0 &&
           pthread_cond_timedwait(&pool.has_result, &lock, &deadline) == 0)
        continue;
    bool is_over = call->is_over;
    unlock_pool();
    return is_over;
}

bool call_wait_unless_stuck(call_t *call, double seconds)
{
    int times_asleep = 0; /* once could be a short wait for a lock */
    while (times_asleep < 2 && !call_wait(call, seconds / 2))
        times_asleep = call_stuck_path(call, 0) ? times_asleep + 1 : 0;
    return call_wait(call, 0);
}

void trace_this_thread(trace_t *trace)
{
    own_trace = trace;
    call_note_task();
    call_note_path("");
}

void call_note_task(void)
{
    if (own_trace)
        own_trace->task = (pid_t) syscall(SYS_gettid);
}

void call_note_path(const char *path)
{
    if (!own_trace)
        return;
    own_trace->since = monotonic_seconds();
    for (size_t i = 0; i < PATH_MAX - 1 && (i == 0 || path[i - 1]); i++)
        atomic_store_explicit(&own_trace->path[i], path[i], memory_order_relaxed);
}

static bool is_asleep(pid_t task)
{
    char path[32], status[128] = "";
    snprintf(path, sizeof path, "/proc/%d/status", task);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    bool is_known = fd >= 0 && read(fd, status, sizeof status - 1) > 0;
    fd_close(&fd);
    return !is_known || strstr(status, "State:\tS") || strstr(status, "State:\tD");
}

const char *trace_stuck_path(const trace_t *trace, double seconds)
{
    static _Thread_local char path[PATH_MAX];
    double since = trace->since;
    if (!trace->task || monotonic_seconds() - since < seconds || !is_asleep(trace->task))
        return NULL;
    for (size_t i = 0; i == 0 || path[i - 1]; i++)
        path[i] = trace->path[i];
    return trace->since == since ? path : NULL;
}

const char *call_stuck_path(const call_t *call, double seconds)
{
    const char *path = call ? trace_stuck_path(&call->trace, seconds) : NULL;
    return path && !call_wait((call_t *) call, 0) ? path : NULL;
}

bool fd_identify(int fd, struct stat *status)
{
    struct statx cached;
    if (statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_TYPE | STATX_INO, &cached) != 0)
        return fstat(fd, status) == 0; /* before Linux 4.11 */
    *status = (struct stat){.st_mode = cached.stx_mode,
                            .st_dev = makedev(cached.stx_dev_major, cached.stx_dev_minor),
                            .st_ino = cached.stx_ino};
    return true;
}

static bool is_regular_file(int fd)
{
    struct stat status;
    return fd >= 0 && fd_identify(fd, &status) && S_ISREG(status.st_mode);
}

static void close_descriptor(void *fd)
{
    fd_close(fd);
}

/* If there is no thread for it, the descriptor is closed here after all. */
void fd_close_later(int *fd)
{
    static const call_type_t closing = {.work = close_descriptor, .release = free};
    bool is_file = is_regular_file(*fd);
    call_t *call = is_file ? call_start(NULL, &closing, xmemdup(fd, sizeof *fd), NULL) : NULL;
    if (call)
        *fd = -1;
    call_abandon(call);
    fd_close(fd);
}

typedef struct {
    int fd, whence;
    off_t offset;
} seek_t;

static void move_position(void *data)
{
    seek_t *seek = data;
    seek->offset = lseek(seek->fd, seek->offset, seek->whence);
}

static void release_seek(void *data)
{
    fd_close_later(&((seek_t *) data)->fd);
    free(data);
}

/* The call has a descriptor of its own, since it may outlive the caller's. Without a descriptor or
 * a thread to spare, the position is moved here after all. */
off_t fd_seek_unless_stuck(int fd, off_t offset, int whence)
{
    static const call_type_t seeking = {.work = move_position, .release = release_seek};
    int own = is_regular_file(fd) ? fcntl(fd, F_DUPFD_CLOEXEC, 0) : -1;
    if (own < 0)
        return lseek(fd, offset, whence);
    seek_t *seek = NEW(seek_t);
    *seek = (seek_t){.fd = own, .whence = whence, .offset = offset};
    call_t *call = call_start(NULL, &seeking, seek, NULL);
    if (!call)
        return lseek(fd, offset, whence);
    off_t position = call_wait_unless_stuck(call, SEEK_PATIENCE) ? seek->offset : -1;
    call_abandon(call);
    return position;
}
