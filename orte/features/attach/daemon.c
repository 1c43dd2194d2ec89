/* Runs gdb on this host's ranks. */
#include <errno.h>
#include <event2/buffer.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "opal/sys/children.h"
#include "opal/util/bounds.h"
#include "opal/util/containers.h"
#include "opal/util/text.h"
#include "orte/daemon/local_job.h"
#include "orte/features/attach/attach.h"
#include "orte/hooks/hooks.h"
#include "orte/odls/descendants.h"
#include "orte/odls/watchers.h"
#include "orte/platform/host.h"

enum { CHUNK_BYTES = 16 << 10 };

/* What the child needs until it has called exec. */
typedef struct {
    strv_t argv, env;
    char folder[32];
    int fd;
    pid_t parent;
    _Atomic int error; /* of exec */
} start_t;

typedef struct debugger {
    struct debuggers *all;
    uint32_t client;
    pid_t pid;
    call_t *call;         /* NULL once the child has called exec, or has failed to */
    const start_t *start; /* that call's data */
    int start_error;
    int fd; /* our end of its terminal or socket */
    watch_t *readable, *writable;
    struct evbuffer *keys;
    bool keys_have_ended;
    struct debugger *prev, *next;
} debugger_t;

/* One job's. */
typedef struct debuggers {
    const local_job_t *local_job;
    overlay_t *overlay;
    uint32_t job;
    debugger_t *running;
} debuggers_t;

static void report_end(const debuggers_t *all, uint32_t client, int status, const char *why)
{
    overlay_tell_head(all->overlay, &(message_t){.type = MSG_DETACHED,
                                                 .job = all->job,
                                                 .request = client,
                                                 .finished = {status, span_of_text(why)}});
}

/* False if there is nothing more for now. */
static bool relay_output(debugger_t *debugger)
{
    uint8_t data[CHUNK_BYTES];
    ssize_t got = read(debugger->fd, data, sizeof data);
    if (got > 0)
        overlay_tell_head(
            debugger->all->overlay,
            &(message_t){.type = MSG_SCREEN,
                         .job = debugger->all->job,
                         .request = debugger->client,
                         .data = {.owner = NULL, .data = data, .size = (size_t) got}});
    else if (got == 0 || errno != EAGAIN)
        watch_enable(debugger->readable, false);
    return got > 0;
}

static void on_readable(void *debugger)
{
    relay_output(debugger);
}

static void on_writable(void *context)
{
    debugger_t *debugger = context;
    size_t length = evbuffer_get_length(debugger->keys);
    if (length > 0 && evbuffer_write(debugger->keys, debugger->fd) < 0 && errno != EAGAIN)
        evbuffer_drain(debugger->keys, length);
    bool has_more = evbuffer_get_length(debugger->keys) > 0;
    watch_enable(debugger->writable, has_more);
    if (!has_more && debugger->keys_have_ended)
        shutdown(debugger->fd, SHUT_WR);
}

static void finish(debugger_t *debugger, int status, const char *why)
{
    report_end(debugger->all, debugger->client, status, why);
    DL_DELETE(debugger->all->running, debugger);
    call_abandon(debugger->call);
    watch_destroy(debugger->readable);
    watch_destroy(debugger->writable);
    evbuffer_free(debugger->keys);
    close(debugger->fd);
    free(debugger);
}

static void on_exited(void *context, int wait_status)
{
    debugger_t *debugger = context;
    int error = debugger->call ? debugger->start->error : debugger->start_error;
    while (relay_output(debugger))
        continue;
    failure_t exit = failure_of_process(FAILURE_EXIT, wait_status);
    if (error == ENOENT)
        finish(debugger, STATUS_NOT_FOUND,
               "gdb is not installed on the rank's host, or is not on its daemon's PATH");
    else if (error)
        finish(debugger, STATUS_RUNTIME, child_error_text(error));
    else
        finish(debugger, exit.signal ? STATUS_SIGNAL_BASE + exit.signal : exit.status, "");
}

/* On SIGTERM gdb takes its breakpoints out, and lets the rank go on. */
static void end(debugger_t *debugger, const char *why)
{
    child_watch(debugger->pid, NULL, NULL);
    child_signal(debugger->pid, SIGTERM);
    finish(debugger, STATUS_RUNTIME, why);
}

/* Gives our end, and sets `theirs`; or gives -1. */
static int open_channel(const attach_t *attach, int *theirs)
{
    int ends[2] = {-1, -1};
    if (!*attach->terminal) {
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends);
    } else if ((ends[0] = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC)) >= 0) {
        ioctl(ends[0], TIOCSWINSZ,
              &(struct winsize){.ws_row = (uint16_t) attach->rows,
                                .ws_col = (uint16_t) attach->columns});
        if (unlockpt(ends[0]) != 0 ||
            (ends[1] = open(ptsname(ends[0]), O_RDWR | O_NOCTTY | O_CLOEXEC)) < 0)
            fd_close(&ends[0]);
    }
    *theirs = ends[1];
    return ends[0];
}

static void become_debugger(void *context)
{
    start_t *start = context;
    const char *path = env_get(&start->env, "PATH");
    setsid(); /* whatever the scheduler, as it needs a terminal of its own */
    child_prepare((int[]){start->fd, start->fd, start->fd}, 3, start->parent, SIGTERM);
    ioctl(STDIN_FILENO, TIOCSCTTY, 0); /* so that Ctrl-C reaches it */
    if (chdir(start->folder) == 0 || chdir("/") == 0)
        start->error =
            child_exec(start->argv.items, start->env.items, path ? path : "/usr/bin:/bin", false);
}

static void on_started(void *context, void *start)
{
    debugger_t *debugger = context;
    debugger->call = NULL;
    debugger->start_error = ((start_t *) start)->error;
}

static void release_start(void *data)
{
    start_t *start = data;
    strv_clear(&start->argv);
    strv_clear(&start->env);
    free(start);
}

/* It starts in the rank's own folder. False with errno set. */
static bool start_gdb(debugger_t *debugger, const attach_t *attach, pid_t rank, int fd)
{
    static const call_type_t type = {
        .work = become_debugger, .done = on_started, .release = release_start};
    const local_job_needs_t *needs = local_job_needs(debugger->all->local_job);
    start_t *start = NEW(start_t);
    *start = (start_t){.fd = fd, .parent = getpid()};
    snprintf(start->folder, sizeof start->folder, "/proc/%d/cwd", rank);
    /* Without a sysroot, gdb tries to join a rank's mount namespace, which only root may do. */
    split_words("gdb -q -iex 'set confirm off' -iex 'set sysroot /' -p", &start->argv);
    pid_t program = descendants_find_program(rank);
    watchers_dismiss(program);
    strv_addf(&start->argv, "%d", program);
    strv_extend(&start->env, platform_environment(needs->platform)->items);
    env_set(&start->env, "TERM", *attach->terminal ? attach->terminal : "dumb");
    debugger->start = start;
    debugger->call =
        child_start_call(overlay_loop(needs->overlay), &type, start, debugger, &debugger->pid);
    return debugger->call != NULL;
}

static void on_attach(void *context, message_t *message)
{
    debuggers_t *all = context;
    const attach_t *attach = message->payload;
    pid_t rank = (pid_t) local_job_describe_rank(all->local_job, attach->rank).pid;
    if (!rank) {
        report_end(all, message->request, STATUS_RUNTIME, "that rank is not running");
        return;
    }
    int theirs;
    debugger_t *debugger = NEW(debugger_t);
    *debugger =
        (debugger_t){.all = all, .client = message->request, .fd = open_channel(attach, &theirs)};
    if (debugger->fd >= 0 && start_gdb(debugger, attach, rank, theirs)) {
        loop_t *loop = overlay_loop(all->overlay);
        fd_set_nonblocking(debugger->fd);
        debugger->readable = watch_fd(loop, debugger->fd, EV_READ, on_readable, debugger);
        debugger->writable = watch_fd(loop, debugger->fd, EV_WRITE, on_writable, debugger);
        debugger->keys = evbuffer_new();
        DL_APPEND(all->running, debugger);
        child_watch(debugger->pid, on_exited, debugger);
    } else {
        report_end(all, message->request, STATUS_RUNTIME, child_error_text(errno));
        fd_close(&debugger->fd);
        free(debugger);
    }
    fd_close(&theirs);
}

static void on_keys(void *context, message_t *keys)
{
    const debuggers_t *all = context;
    debugger_t *debugger;
    DL_SEARCH_SCALAR(all->running, debugger, client, keys->request);
    if (debugger && keys->type == MSG_HANG_UP) {
        end(debugger, "");
    } else if (debugger && evbuffer_get_length(debugger->keys) > MAX_DEBUGGER_BACKLOG) {
        end(debugger, "gdb was ended, as it does not read its input");
    } else if (debugger) {
        debugger->keys_have_ended = keys->data.size == 0;
        evbuffer_add(debugger->keys, keys->data.data, keys->data.size);
        on_writable(debugger);
    }
}

/* A rank cannot be reaped while gdb holds it. */
static void end_all(void *state)
{
    const debuggers_t *all = state;
    debugger_t *debugger, *next;
    DL_FOREACH_SAFE (all->running, debugger, next)
        end(debugger, "the job has ended");
}

static void *create(local_job_t *job)
{
    static const handler_t messages[] = {
        {MSG_ATTACH, on_attach}, {MSG_KEYS, on_keys}, {MSG_HANG_UP, on_keys}, {0}};
    debuggers_t *all = NEW(debuggers_t);
    *all = (debuggers_t){.local_job = job,
                         .overlay = local_job_needs(job)->overlay,
                         .job = local_job_description(job)->id};
    dispatcher_add(local_job_dispatcher(job), messages, all);
    return all;
}

static void destroy(void *all)
{
    end_all(all);
    free(all);
}

DAEMON_HOOKS(attach,
             .job = {.create = create, .destroy = destroy, .ending = end_all, .done = end_all})
