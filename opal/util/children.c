#include "opal/util/children.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "opal/util/containers.h"
#include "opal/util/files.h"
#include "opal/util/problem.h"
#include "opal/util/text.h"

/* Older headers lack it. It has this number on every architecture but Alpha. */
#ifndef SYS_close_range
#define SYS_close_range 436
#endif

enum { MAX_PASSED_FDS = 4, EXPECTED_FDS = 2048, CLOSE_RANGE_AT_EXEC = 1 << 2 };

typedef struct {
    pid_t pid;
    child_exit_fn *callback;
    void *context;
    UT_hash_handle hh;
} child_t;

static struct {
    loop_t *loop;
    child_t *watched;
    callback_fn *on_stray_exit;
    void *context;
    struct rlimit original_files;
    struct rusage last_usage;
    bool keeps_session;
} children;

void children_reap(void)
{
    bool saw_stray = false;
    int status;
    for (pid_t pid; (pid = wait4(-1, &status, WNOHANG, &children.last_usage)) > 0;) {
        child_t *child;
        HASH_FIND_INT(children.watched, &pid, child);
        saw_stray |= !child;
        if (!child)
            continue;
        HASH_DEL(children.watched, child);
        if (child->callback)
            child->callback(child->context, status);
        free(child);
    }
    if (saw_stray && children.on_stray_exit)
        children.on_stray_exit(children.context);
}

static void on_sigchld(void *unused, signal_t signal)
{
    children_reap();
}

/* Once there are threads, the kernel stops the process for milliseconds each time that it doubles
 * the table. */
static void grow_descriptor_table(rlim_t limit)
{
    int last = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, (int) MIN(limit, EXPECTED_FDS) - 1);
    fd_close(&last);
}

void children_init(loop_t *loop, callback_fn *on_stray_exit, void *context)
{
    children.on_stray_exit = on_stray_exit;
    children.context = context;
    children.loop = loop;
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    signal(SIGCHLD, SIG_DFL); /* if it were inherited as ignored, exit statuses would be lost */
    loop_on_signal(loop, SIGCHLD, on_sigchld, NULL);
    getrlimit(RLIMIT_NOFILE, &children.original_files);
    rlim_t most = children.original_files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){most, most});
    grow_descriptor_table(most);
}

size_t children_file_limit(void)
{
    return children.original_files.rlim_max;
}

void child_watch(pid_t pid, child_exit_fn *callback, void *context)
{
    child_t *child;
    HASH_FIND_INT(children.watched, &pid, child);
    if (!child) {
        child = NEW(child_t);
        child->pid = pid;
        HASH_ADD_INT(children.watched, pid, child);
    }
    child->callback = callback;
    child->context = context;
}

const struct rusage *child_usage(void)
{
    return &children.last_usage;
}

void child_signal(pid_t pid, int number)
{
    if (kill(-pid, number) != 0)
        kill(pid, number);
}

const char *child_error_text(int error)
{
    static char text[128];
    if (error == EAGAIN)
        return "the limit on processes (ulimit -u, or the cgroup's pids.max) is used up";
    if (error != EMFILE)
        return strerror(error);
    snprintf(text, sizeof text, "the hard limit of %zu open files (ulimit -Hn) is used up",
             children_file_limit());
    return text;
}

static bool is_my_child(const char *pid)
{
    char *path = xasprintf("/proc/%s/stat", pid);
    char *status = file_read(path, NULL);
    const char *fields = status ? strrchr(status, ')') : NULL; /* ") S PARENT ..." */
    bool mine = fields && strlen(fields) > 4 && strtol(fields + 4, NULL, 10) == getpid();
    free(status);
    free(path);
    return mine;
}

static strv_t list_children(void)
{
    char *listed = file_read("/proc/thread-self/children", NULL);
    strv_t pids = strv_split(listed ? listed : "", " \n");
    DIR *everyone = listed ? NULL : opendir("/proc"); /* some kernels are built without the list */
    free(listed);
    if (!everyone)
        return pids;
    for (struct dirent *entry; (entry = readdir(everyone));)
        if (strspn(entry->d_name, "0123456789") > 0 && is_my_child(entry->d_name))
            strv_add(&pids, entry->d_name);
    closedir(everyone);
    return pids;
}

pid_t *children_strays(size_t *count)
{
    pid_t *strays = NULL;
    *count = 0;
    siginfo_t info;
    if (waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) != 0)
        return NULL;
    strv_t pids = list_children();
    for (size_t i = 0; i < pids.count; i++) {
        pid_t pid = (pid_t) strtol(pids.items[i], NULL, 10);
        child_t *child;
        HASH_FIND_INT(children.watched, &pid, child);
        if (!child)
            *APPEND(strays, *count) = pid;
    }
    strv_clear(&pids);
    return strays;
}

/* It allocates nothing, so that it is safe between fork and exec. */
static void close_descriptors_from(int first, bool at_exec)
{
    if (syscall(SYS_close_range, first, ~0U, at_exec ? CLOSE_RANGE_AT_EXEC : 0) == 0)
        return;
    int folder = open("/proc/self/fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC); /* before Linux 5.11 */
    _Alignas(struct dirent64) char entries[4096];
    for (long size; (size = syscall(SYS_getdents64, folder, entries, sizeof entries)) > 0;) {
        for (long at = 0; at < size; at += ((struct dirent64 *) (entries + at))->d_reclen) {
            const char *name = ((struct dirent64 *) (entries + at))->d_name;
            int fd = *name == '.' ? -1 : (int) strtol(name, NULL, 10);
            if (fd >= first && fd != folder)
                (void) (at_exec ? fcntl(fd, F_SETFD, FD_CLOEXEC) : close(fd));
        }
    }
    fd_close(&folder);
}

void fd_close_from(int first)
{
    close_descriptors_from(first, false);
}

static void arrange_descriptors(const int *fds, int count)
{
    int moved[MAX_PASSED_FDS]; /* out of the way first, since sources and targets may overlap */
    for (int i = 0; i < count; i++)
        moved[i] = fcntl(fds[i] >= 0 ? fds[i] : open("/dev/null", O_RDWR), F_DUPFD_CLOEXEC, count);
    for (int i = 0; i < count; i++)
        dup2(moved[i], i);
    close_descriptors_from(count, true);
}

void children_keep_session(void)
{
    children.keeps_session = true;
}

void process_detach(void)
{
    if (!children.keeps_session) {
        setsid();
        return;
    }
    if (getsid(0) == getpid())
        return;
    setpgid(0, 0);
    int terminal = open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (terminal >= 0)
        ioctl(terminal, TIOCNOTTY);
    fd_close(&terminal);
}

void child_prepare(const int *fds, int fd_count, pid_t parent, int death_signal)
{
    process_detach();
    prctl(PR_SET_PDEATHSIG, death_signal);
    if (getppid() != parent)
        _exit(STATUS_RUNTIME);
    arrange_descriptors(fds, fd_count);
    if (children.original_files.rlim_max > 0)
        setrlimit(RLIMIT_NOFILE, &children.original_files);
    static const int often_ignored[] = {SIGPIPE, SIGHUP,  SIGINT, SIGQUIT,
                                        SIGTERM, SIGTSTP, SIGXFSZ};
    for (size_t i = 0; i < COUNT_OF(often_ignored); i++)
        signal(often_ignored[i], SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

/* Copying the page tables, and the faults that follow, would be most of what a launch costs. */
pid_t child_start(callback_fn *become, void *context)
{
    pid_t pid = vfork(); /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */
    if (pid == 0) {
        become(context); /* NOLINT(clang-analyzer-unix.Vfork) */
        _exit(STATUS_NOT_FOUND);
    }
    return pid;
}

typedef struct {
    char *const *argv, *const *env;
    const int *fds;
    pid_t parent;
    int error;
} helper_t;

static void become_helper(void *context)
{
    helper_t *helper = context;
    child_prepare(helper->fds, 3, helper->parent, SIGTERM);
    execvpe(helper->argv[0], helper->argv, helper->env);
    helper->error = errno;
}

pid_t child_spawn(char *const *argv, char *const *env, const int fds[3])
{
    helper_t helper = {argv, env ? env : environ, fds, getpid(), 0};
    pid_t pid = child_start(become_helper, &helper);
    if (!helper.error)
        return pid;
    waitpid(pid, NULL, 0);
    errno = helper.error;
    return -1;
}

bool child_program_exists(const char *program, const char *path)
{
    if (strchr(program, '/'))
        return access(program, X_OK) == 0;

    strv_t folders = strv_split(path ? path : "/usr/bin:/bin", ":");
    bool found = false;
    for (size_t i = 0; i < folders.count && !found; i++) {
        char *file = xasprintf("%s/%s", folders.items[i], program);
        found = access(file, X_OK) == 0;
        free(file);
    }
    strv_clear(&folders);
    return found;
}

typedef struct {
    pid_t pid;
    int output;
    watch_t *deadline;
    capture_fn *callback;
    void *context;
} capture_t;

static void on_capture_exit(void *context, int wait_status)
{
    capture_t *capture = context;
    char *path = xasprintf("/proc/self/fd/%d", capture->output);
    char *output = capture->pid > 0 ? file_read(path, NULL) : NULL;
    capture->callback(capture->context, output);
    free(output);
    free(path);
    fd_close(&capture->output);
    watch_destroy(capture->deadline);
    free(capture);
}

static void on_capture_deadline(void *context)
{
    capture_t *capture = context;
    if (capture->pid > 0)
        kill(capture->pid, SIGKILL);
    else
        on_capture_exit(capture, 0);
}

void child_capture(char *const *argv, char *const *env, double seconds, capture_fn *callback,
                   void *context)
{
    capture_t *capture = NEW(capture_t);
    int output = memfd_create("output", MFD_CLOEXEC);
    *capture =
        (capture_t){child_spawn(argv, env, (int[]){-1, output, output}), output,
                    watch_timer(children.loop, on_capture_deadline, capture), callback, context};
    if (capture->pid > 0)
        child_watch(capture->pid, on_capture_exit, capture);
    timer_set(capture->deadline, capture->pid > 0 ? seconds : 0);
}
