/* The loop's thread reaps every child, whichever thread made it, and nothing else may wait for one.
 * So a pid that is watched before the loop's next turn cannot have been reaped or reused. */
#include "opal/sys/children.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "opal/sys/files.h"
#include "opal/util/containers.h"
#include "opal/util/problem.h"
#include "opal/util/text.h"

/* Older headers lack it. It has this number on every architecture but Alpha. */
#ifndef SYS_close_range
#define SYS_close_range 436
#endif

enum { MAX_PASSED_FDS = 4, EXPECTED_FDS = 2048 };
/* How long child_spawn waits for an exec that is asleep. */
#define SPAWN_PATIENCE 0.05
#define SEARCH_PATIENCE 2.0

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

/* The lowest are taken first, so the search from the top is short. */
bool fds_are_free(size_t wanted)
{
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    for (size_t fd = MIN(limit.rlim_cur, INT_MAX); wanted > 0 && fd-- > 0;)
        wanted -= fcntl((int) fd, F_GETFD) < 0;
    return wanted == 0;
}

void fd_close_from(int first)
{
    if (syscall(SYS_close_range, first, ~0U, 0) == 0)
        return;
    int folder =
        open("/proc/thread-self/fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC); /* before Linux 5.9 */
    _Alignas(struct dirent64) char entries[4096];
    for (long size; (size = syscall(SYS_getdents64, folder, entries, sizeof entries)) > 0;) {
        for (long at = 0; at < size; at += ((struct dirent64 *) (entries + at))->d_reclen) {
            const char *name = ((struct dirent64 *) (entries + at))->d_name;
            int fd = *name == '.' ? -1 : (int) strtol(name, NULL, 10);
            if (fd >= first && fd != folder)
                close(fd);
        }
    }
    fd_close(&folder);
}

void fds_keep_only(const int *fds, int count)
{
    int moved[MAX_PASSED_FDS]; /* out of the way first, since sources and targets may overlap */
    for (int i = 0; i < count; i++)
        moved[i] = fcntl(fds[i] >= 0 ? fds[i] : open("/dev/null", O_RDWR), F_DUPFD_CLOEXEC, count);
    for (int i = 0; i < count; i++)
        dup2(moved[i], i);
    fd_close_from(count); /* now, or a child that is stuck would hold other jobs' pipes open */
}

bool fds_unshare(void)
{
#ifdef __SANITIZE_THREAD__ /* which takes descriptors with the same number for the same file */
    return false;
#else
    return fds_are_free(2 * (size_t) MAX_PASSED_FDS) && unshare(CLONE_FILES) == 0;
#endif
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
    fds_keep_only(fds, fd_count);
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
    const call_type_t *type;
    void *data;
    _Atomic pid_t pid; /* -1 if there is no child, for `error` */
    int error;
    sem_t has_pid;
} birth_t;

static void begin_as_child(void *data)
{
    birth_t *birth = data;
    call_note_task();
    call_note_path("a file that its daemon has open");
    birth->pid = getpid();
    sem_post(&birth->has_pid);
    birth->type->work(birth->data);
}

static void give_birth(void *data)
{
    birth_t *birth = data;
    call_keep_thread();
    pid_t pid = child_start(begin_as_child, birth);
    if (birth->pid == 0) {
        birth->error = errno;
        birth->pid = pid;
    }
    sem_post(&birth->has_pid); /* in case the child did not get so far */
}

static void report_birth(void *owner, void *data)
{
    const birth_t *birth = data;
    birth->type->done(owner, birth->data);
}

static void release_birth(void *data)
{
    birth_t *birth = data;
    birth->type->release(birth->data);
    free(birth);
}

call_t *child_start_call(loop_t *loop, const call_type_t *type, void *data, void *owner, pid_t *pid)
{
    static const call_type_t births = {
        .work = give_birth, .done = report_birth, .release = release_birth};
    birth_t *birth = xmemdup(&(birth_t){.type = type, .data = data}, sizeof *birth);
    sem_init(&birth->has_pid, 0, 0);
    call_t *call = call_start(loop, &births, birth, owner);
    if (!call)
        return NULL;
    while (sem_wait(&birth->has_pid) != 0)
        continue;
    if ((*pid = birth->pid) > 0)
        return call;
    int error = birth->error;
    call_abandon(call);
    errno = error;
    return NULL;
}

/* Like a shell, execvpe runs a script without a #! line with sh. */
static int try_exec(const char *path, char *const *argv, char *const *env)
{
    call_note_path(path);
    execvpe(path, argv, env);
    int error = errno;
    return error == ENOENT && access(path, F_OK) == 0 ? MISSING_INTERPRETER : error;
}

int child_exec(char *const *argv, char *const *env, const char *folders, bool tries_here)
{
    if (strchr(*argv, '/'))
        return try_exec(*argv, argv, env);
    int worst = ENOENT;
    for (folders = folders ? folders : "/usr/bin:/bin"; **argv && folders;) {
        char path[PATH_MAX];
        int length = (int) strcspn(folders, ":");
        snprintf(path, sizeof path, "%.*s/%s", length ? length : 1, length ? folders : ".", *argv);
        folders = folders[length] ? folders + length + 1 : tries_here && length ? "" : NULL;
        if (file_allows(path, F_OK))
            worst = try_exec(path, argv, env);
    }
    return worst;
}

typedef struct {
    strv_t argv, env;
    char *folders;
    int fds[3];
    pid_t parent;
    _Atomic int
        outcome; /* the child's errno, or -1 if the parent has gone on; whichever is first */
} helper_t;

static void become_helper(void *data)
{
    helper_t *helper = data;
    child_prepare(helper->fds, 3, helper->parent, SIGTERM);
    int error = child_exec(helper->argv.items, helper->env.items, helper->folders, false);
    char line[256];
    if (atomic_exchange(&helper->outcome, error == MISSING_INTERPRETER ? ENOENT : error) < 0)
        write_fully(
            STDERR_FILENO, line,
            (size_t) snprintf(line, sizeof line, "cannot run %.200s\n", *helper->argv.items));
}

static void release_helper(void *data)
{
    helper_t *helper = data;
    strv_clear(&helper->argv);
    strv_clear(&helper->env);
    free(helper->folders);
    free(helper);
}

pid_t child_spawn(char *const *argv, char *const *env, const int fds[3])
{
    static const call_type_t type = {.work = become_helper, .release = release_helper};
    helper_t *helper = NEW(helper_t);
    *helper = (helper_t){.fds = {fds[0], fds[1], fds[2]}, .parent = getpid()};
    strv_extend(&helper->argv, argv);
    strv_extend(&helper->env, env ? env : environ);
    replace_text(&helper->folders, getenv("PATH"));
    pid_t pid;
    call_t *call = child_start_call(NULL, &type, helper, NULL, &pid);
    if (!call)
        return -1;
    call_wait_unless_stuck(call, SPAWN_PATIENCE);
    int error = atomic_exchange(&helper->outcome, -1);
    call_abandon(call);
    if (!error)
        return pid;
    child_watch(pid, NULL, NULL);
    errno = error;
    return -1;
}

bool child_program_exists(const char *program, const char *path)
{
    if (strchr(program, '/'))
        return file_allows(program, X_OK);

    strv_t folders = strv_split(path ? path : "/usr/bin:/bin", ":");
    bool found = false;
    for (size_t i = 0; i < folders.count && !found; i++) {
        char *file = xasprintf("%s/%s", folders.items[i], program);
        found = file_allows(file, X_OK);
        free(file);
    }
    strv_clear(&folders);
    return found;
}

typedef struct {
    char *program, *path;
    bool is_found;
} search_t;

static void search_for_program(void *data)
{
    search_t *search = data;
    search->is_found = child_program_exists(search->program, search->path);
}

static void release_search(void *data)
{
    search_t *search = data;
    free(search->program);
    free(search->path);
    free(search);
}

bool child_program_may_exist(const char *program, const char *path)
{
    static const call_type_t type = {.work = search_for_program, .release = release_search};
    search_t *search = NEW(search_t);
    *search = (search_t){.program = xstrdup(program), .path = path ? xstrdup(path) : NULL};
    call_t *call = call_start(NULL, &type, search, NULL);
    bool may_exist = !call || !call_wait_unless_stuck(call, SEARCH_PATIENCE) || search->is_found;
    call_abandon(call);
    return may_exist;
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
    *capture = (capture_t){.pid = child_spawn(argv, env, (int[]){-1, output, output}),
                           .output = output,
                           .deadline = watch_timer(children.loop, on_capture_deadline, capture),
                           .callback = callback,
                           .context = context};
    if (capture->pid > 0)
        child_watch(capture->pid, on_capture_exit, capture);
    timer_set(capture->deadline, capture->pid > 0 ? seconds : 0);
}
