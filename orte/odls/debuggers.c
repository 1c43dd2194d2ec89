#include "orte/odls/debuggers.h"

#include <errno.h>
#include <event2/buffer.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "opal/util/bounds.h"
#include "opal/util/children.h"
#include "opal/util/containers.h"
#include "opal/util/text.h"
#include "orte/odls/descendants.h"

enum { CHUNK_BYTES = 16 << 10 };

typedef struct debugger {
    debuggers_t *all;
    uint32_t client;
    pid_t pid;
    int fd; /* our end of its terminal or socket */
    watch_t *readable, *writable;
    struct evbuffer *keys;
    bool keys_have_ended;
    struct debugger *prev, *next;
} debugger_t;

struct debuggers {
    overlay_t *overlay;
    uint32_t job;
    const strv_t *env;
    debugger_t *running;
};

typedef struct {
    strv_t argv, env;
    const char *wdir;
    int fd;
    pid_t parent;
} start_t;

static void report_end(const debuggers_t *all, uint32_t client, int status, const char *why)
{
    overlay_tell_head(all->overlay, &(message_t){MSG_DETACHED, all->job, client,
                                                 .finished = {status, span_of_text(why)}});
}

/* False if there is nothing more for now. */
static bool relay_output(debugger_t *debugger)
{
    uint8_t data[CHUNK_BYTES];
    ssize_t got = read(debugger->fd, data, sizeof data);
    if (got > 0)
        overlay_tell_head(debugger->all->overlay,
                          &(message_t){MSG_SCREEN, debugger->all->job, debugger->client,
                                       .data = {NULL, data, (size_t) got}});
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
    watch_destroy(debugger->readable);
    watch_destroy(debugger->writable);
    evbuffer_free(debugger->keys);
    close(debugger->fd);
    free(debugger);
}

static void on_exited(void *debugger, int wait_status)
{
    while (relay_output(debugger))
        continue;
    failure_t exit = failure_of_process(FAILURE_EXIT, wait_status);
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
    const start_t *start = context;
    setsid(); /* whatever the scheduler, as it needs a terminal of its own */
    child_prepare((int[]){start->fd, start->fd, start->fd}, 3, start->parent, SIGTERM);
    ioctl(STDIN_FILENO, TIOCSCTTY, 0); /* so that Ctrl-C reaches it */
    if (chdir(start->wdir) == 0 || chdir("/") == 0)
        execvpe(start->argv.items[0], start->argv.items, start->env.items);
}

static pid_t start_gdb(const debuggers_t *all, const attach_t *attach, pid_t target,
                       const char *wdir, int fd)
{
    start_t start = {.wdir = wdir, .fd = fd, .parent = getpid()};
    split_words("gdb -q -iex 'set confirm off' -p", &start.argv);
    strv_addf(&start.argv, "%d", descendants_find_program(target));
    strv_extend(&start.env, all->env->items);
    env_set(&start.env, "TERM", *attach->terminal ? attach->terminal : "dumb");
    pid_t pid = child_start(become_debugger, &start);
    strv_clear(&start.argv);
    strv_clear(&start.env);
    return pid;
}

void debuggers_start(debuggers_t *all, const message_t *order, pid_t pid, const char *wdir)
{
    if (!child_program_exists("gdb", getenv("PATH"))) {
        report_end(all, order->request, STATUS_NOT_FOUND,
                   "gdb is not installed on the rank's host, or is not on its daemon's PATH");
        return;
    }
    int theirs, ours = open_channel(&order->attach, &theirs);
    pid_t gdb = ours >= 0 ? start_gdb(all, &order->attach, pid, wdir, theirs) : -1;
    if (gdb < 0) {
        report_end(all, order->request, STATUS_RUNTIME, child_error_text(errno));
        fd_close(&ours);
    } else {
        loop_t *loop = overlay_loop(all->overlay);
        debugger_t *debugger = NEW(debugger_t);
        fd_set_nonblocking(ours);
        *debugger = (debugger_t){all,
                                 order->request,
                                 gdb,
                                 ours,
                                 watch_fd(loop, ours, EV_READ, on_readable, debugger),
                                 watch_fd(loop, ours, EV_WRITE, on_writable, debugger),
                                 .keys = evbuffer_new()};
        DL_APPEND(all->running, debugger);
        child_watch(gdb, on_exited, debugger);
    }
    fd_close(&theirs);
}

void debuggers_take_keys(debuggers_t *all, const message_t *keys)
{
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

void debuggers_end(debuggers_t *all)
{
    debugger_t *debugger, *next;
    DL_FOREACH_SAFE (all->running, debugger, next)
        end(debugger, "the job has ended");
}

debuggers_t *debuggers_create(overlay_t *overlay, uint32_t job, const strv_t *env)
{
    return xmemdup(&(debuggers_t){overlay, job, .env = env}, sizeof(debuggers_t));
}

void debuggers_destroy(debuggers_t *all)
{
    debuggers_end(all);
    free(all);
}
