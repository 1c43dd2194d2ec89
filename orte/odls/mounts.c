/* The work is done by a child, since a process with threads cannot make a user namespace. At first
 * the child shares our table of descriptors, so what it opens is ours. It reports in shared memory.
 */
#include "orte/odls/mounts.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "opal/sys/children.h"
#include "opal/sys/files.h"
#include "opal/util/text.h"

enum { PATIENCE_SECONDS = 10, STACK_BYTES = 256 << 10 };

typedef enum {
    AT_CHILD,
    AT_NAMESPACES,
    AT_PROPAGATION,
    AT_DEVICE,
    AT_FOLDER,
    AT_MOUNT,
    FINISHED
} step_t;

typedef struct {
    mounts_t mounts;
    step_t step;
    size_t folder; /* that the step is for */
    int error;
} progress_t;

struct mounting {
    strv_t folders;
    pid_t parent;
    pid_t child; /* 0 once it has been reaped */
    progress_t *progress;
    watch_t *deadline;
    mounted_fn *callback;
    void *context;
};

/* In the child */

static bool write_file(const char *path, const char *text)
{
    int fd = open(path, O_WRONLY | O_CLOEXEC);
    bool ok = fd >= 0 && write_fully(fd, text, strlen(text));
    int error = errno;
    fd_close(&fd);
    errno = error;
    return ok;
}

static bool map_to_itself(const char *path, unsigned id)
{
    char line[64];
    snprintf(line, sizeof line, "%u %u 1", id, id);
    return write_file(path, line);
}

static bool make_user_namespace(namespaces_t *namespaces)
{
    uid_t user = geteuid();
    gid_t group = getegid();
    return unshare(CLONE_NEWUSER | CLONE_NEWNS) == 0 && map_to_itself("/proc/self/uid_map", user) &&
           write_file("/proc/self/setgroups", "deny") &&
           map_to_itself("/proc/self/gid_map", group) &&
           (namespaces->user = open("/proc/self/ns/user", O_RDONLY | O_CLOEXEC)) >= 0;
}

/* The host's later mounts, such as the automounter's, still appear inside. Ours never leave. */
static bool make_namespaces(progress_t *progress)
{
    namespaces_t *namespaces = &progress->mounts.namespaces;
    progress->step = AT_NAMESPACES;
    if ((unshare(CLONE_NEWNS) != 0 && !make_user_namespace(namespaces)) ||
        (namespaces->mount = open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC)) < 0)
        return false;
    progress->step = AT_PROPAGATION;
    return mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) == 0;
}

static bool open_devices(progress_t *progress, size_t count)
{
    progress->step = AT_DEVICE;
    for (size_t i = 0; i < count; i++)
        if ((progress->mounts.devices[i] = open("/dev/fuse", O_RDWR | O_CLOEXEC | O_NONBLOCK)) < 0)
            return false;
    return true;
}

/* A child that is stuck on a folder must not hold the daemon's links and pipes open. It is left
 * with the devices alone, as descriptors 0, 1 and so on.  */
static bool keep_only_devices(const int *devices, size_t count)
{
    int moved[MOST_MOUNTS];
    if (unshare(CLONE_FILES) != 0)
        return false;
    for (size_t i = 0; i < count; i++)
        moved[i] = fcntl(devices[i], F_DUPFD, MOST_MOUNTS);
    for (size_t i = 0; i < count; i++)
        if (dup2(moved[i], (int) i) < 0)
            return false;
    fd_close_from((int) count);
    return true;
}

/* A site's ban on running programs from the folder still holds. */
static bool mount_over(const char *folder, int device, step_t *step)
{
    *step = AT_FOLDER;
    struct statvfs beneath;
    if (statvfs(folder, &beneath) != 0)
        return false;
    *step = AT_MOUNT;
    char options[96];
    snprintf(options, sizeof options, "fd=%d,rootmode=%o,user_id=%u,group_id=%u", device, S_IFDIR,
             geteuid(), getegid());
    return mount("rollcall", folder, "fuse.rollcall",
                 MS_RDONLY | MS_NOSUID | MS_NODEV | (beneath.f_flag & ST_NOEXEC ? MS_NOEXEC : 0),
                 options) == 0;
}

static int make_mounts(void *context)
{
    const mounting_t *mounting = context;
    progress_t *progress = mounting->progress;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    size_t count = mounting->folders.count;
    bool ok = getppid() == mounting->parent && make_namespaces(progress) &&
              open_devices(progress, count) && keep_only_devices(progress->mounts.devices, count);
    for (size_t i = 0; ok && i < count; i++) {
        progress->folder = i;
        ok = mount_over(mounting->folders.items[i], (int) i, &progress->step);
    }
    progress->error = errno;
    progress->step = ok ? FINISHED : progress->step;
    _exit(0);
}

/* In the daemon */

/* The caller frees it. */
static char *explain(const mounting_t *mounting)
{
    const progress_t *progress = mounting->progress;
    const char *folder = mounting->folders.items[progress->folder],
               *why = strerror(progress->error);
    if (progress->error == 0 && mounting->child && progress->step >= AT_FOLDER)
        return xasprintf("%s does not answer", folder);
    if (progress->error == 0)
        return xstrdup("the process that mounts the folders has not finished");
    if (progress->step == AT_CHILD)
        return xasprintf("no process can be started: %s", child_error_text(progress->error));
    if (progress->step == AT_PROPAGATION)
        return xasprintf("mounts are not allowed in a new namespace (%s)", why);
    if (progress->step == AT_NAMESPACES)
        return xasprintf("user namespaces are not allowed (%s)", why);
    if (progress->step == AT_DEVICE)
        return xasprintf("/dev/fuse cannot be opened (%s)", why);
    return xasprintf("%s cannot be %s (%s)", folder,
                     progress->step == AT_FOLDER ? "reached" : "mounted over", why);
}

static void conclude(void *context)
{
    mounting_t *mounting = context;
    char *failure = mounting->progress->step == FINISHED ? NULL : explain(mounting);
    mounting->callback(mounting->context, failure ? NULL : &mounting->progress->mounts, failure);
    free(failure);
    mounting_cancel(mounting);
}

static void on_child_exit(void *context, int wait_status)
{
    ((mounting_t *) context)->child = 0;
    conclude(context);
}

static progress_t *share_progress(void)
{
    progress_t *progress =
        mmap(NULL, sizeof *progress, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (progress == MAP_FAILED)
        out_of_memory();
    progress->mounts.namespaces = NO_NAMESPACES;
    for (size_t i = 0; i < MOST_MOUNTS; i++)
        progress->mounts.devices[i] = -1;
    return progress;
}

mounting_t *mounting_start(loop_t *loop, const strv_t *folders, mounted_fn *callback, void *context)
{
    mounting_t *mounting = NEW(mounting_t);
    *mounting = (mounting_t){.parent = getpid(),
                             .progress = share_progress(),
                             .deadline = watch_timer(loop, conclude, mounting),
                             .callback = callback,
                             .context = context};
    strv_extend(&mounting->folders, folders->items);
    char *stack = xmalloc(STACK_BYTES);
    pid_t child = clone(make_mounts, stack + STACK_BYTES, CLONE_FILES | SIGCHLD, mounting);
    if (child > 0)
        child_watch(mounting->child = child, on_child_exit, mounting);
    else
        mounting->progress->error = errno;
    timer_set(mounting->deadline, child > 0 ? PATIENCE_SECONDS : 0);
    free(stack);
    return mounting;
}

void mounting_cancel(mounting_t *mounting)
{
    if (!mounting)
        return;
    if (mounting->child) {
        kill(mounting->child, SIGKILL);
        child_watch(mounting->child, NULL, NULL);
    }
    for (size_t i = 0; i < MOST_MOUNTS; i++)
        fd_close(&mounting->progress->mounts.devices[i]);
    namespaces_close(&mounting->progress->mounts.namespaces);
    munmap(mounting->progress, sizeof *mounting->progress);
    watch_destroy(mounting->deadline);
    strv_clear(&mounting->folders);
    free(mounting);
}

bool namespaces_enter(namespaces_t namespaces)
{
    return (namespaces.user < 0 || setns(namespaces.user, CLONE_NEWUSER) == 0) &&
           (namespaces.mount < 0 || setns(namespaces.mount, CLONE_NEWNS) == 0);
}

/* The last close of a mount namespace waits for the kernel to take its mounts apart. */
void namespaces_close(namespaces_t *namespaces)
{
    fd_close(&namespaces->user);
    fd_close_later(&namespaces->mount);
}
