#include "orte/tools/unwind/mappings.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "opal/sys/files.h"
#include "opal/util/loop.h"
#include "opal/util/text.h"

/* A path may lead to a pipe or a terminal by now. */
enum { OPEN_FLAGS = O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC };

/* A line is "START-END MODE OFFSET DEVICE INODE PATH". */
static void add_line(mappings_t *mappings, pid_t pid, char *line)
{
    char device[24], inode[24], *rest;
    int path_at = 0;
    mapping_t mapping = {.pid = pid, .start = strtoumax(line, &rest, 16)};
    mapping.end = strtoumax(rest + 1, &rest, 16);
    if (sscanf(rest, "%*s %*s %23s %23s %n", device, inode, &path_at) != 2 || rest[path_at] != '/')
        return;
    snprintf(mapping.identity, sizeof mapping.identity, "%s %s", device, inode);
    mapping.path = xstrdup(rest + path_at);
    *APPEND(mappings->items, mappings->count) = mapping;
}

mappings_t mappings_read(pid_t pid)
{
    mappings_t mappings = {0};
    char *path = xasprintf("/proc/%d/maps", pid), *text = file_read(path, NULL);
    strv_t lines = strv_split(text ? text : "", "\n");
    for (size_t i = 0; i < lines.count; i++)
        add_line(&mappings, pid, lines.items[i]);
    strv_clear(&lines);
    free(text);
    free(path);
    return mappings;
}

void mappings_clear(mappings_t *mappings)
{
    for (size_t i = 0; i < mappings->count; i++)
        free(mappings->items[i].path);
    free(mappings->items);
    *mappings = (mappings_t){0};
}

mapping_t *mappings_find(const mappings_t *mappings, uintptr_t start)
{
    for (size_t i = 0; i < mappings->count; i++)
        if (mappings->items[i].start == start)
            return &mappings->items[i];
    return NULL;
}

typedef struct {
    const char *path;
    int user_namespace;
    int result; /* a descriptor, for the child to replace */
} errand_t;

static int open_in_namespace(void *context)
{
    const errand_t *errand = context;
    int fd =
        setns(errand->user_namespace, CLONE_NEWUSER) == 0 ? open(errand->path, OPEN_FLAGS) : -1;
    _exit(fd >= 0 && dup3(fd, errand->result, O_CLOEXEC) >= 0 && close(fd) == 0 ? 0 : 1);
}

/* A FUSE mount that was made in a user namespace, as of an Apptainer image, refuses everybody
 * outside it. No process can leave such a namespace again, so a child that shares our descriptors
 * opens the file. */
static int open_in_user_namespace(pid_t pid, const char *path)
{
    static _Alignas(16) char stack[64 << 10];
    char *name = xasprintf("/proc/%d/ns/user", pid);
    errand_t errand = {.path = path, .user_namespace = open(name, OPEN_FLAGS)};
    errand.result = fcntl(errand.user_namespace, F_DUPFD_CLOEXEC, 0);
    pid_t child = clone(open_in_namespace, stack + sizeof stack, CLONE_FILES | SIGCHLD, &errand);
    int status;
    if (child < 0 || waitpid(child, &status, 0) != child || status != 0)
        fd_close(&errand.result);
    fd_close(&errand.user_namespace);
    free(name);
    return errand.result;
}

static int open_for(pid_t pid, const char *path)
{
    int fd = open(path, OPEN_FLAGS);
    return fd < 0 && errno == EACCES ? open_in_user_namespace(pid, path) : fd;
}

int open_as_process(pid_t pid, const char *path)
{
    char *ours = xasprintf("/proc/%d/root%s", pid, path);
    int fd = open_for(pid, ours);
    free(ours);
    return fd;
}

/* The kernel gives paths from the root of the mount namespace, even after a chroot. */
const char *mapping_own_path(const mapping_t *mapping)
{
    char *link = xasprintf("/proc/%d/root", mapping->pid), root[PATH_MAX] = "";
    const char *rest =
        readlink(link, root, sizeof root - 1) > 0 ? after_prefix(mapping->path, root) : NULL;
    free(link);
    return rest && *rest == '/' ? rest : mapping->path;
}

/* On overlayfs and Btrfs, fstat gives other numbers than the maps do. So we map the file too, and
 * compare like with like. */
static bool is_mapped_file(const mapping_t *mapping, int fd)
{
    void *page = mmap(NULL, 1, PROT_READ, MAP_PRIVATE, fd, 0);
    if (page == MAP_FAILED)
        return false;
    mappings_t own = mappings_read(getpid());
    const mapping_t *ours = mappings_find(&own, (uintptr_t) page);
    bool is_same = ours && same_text(ours->identity, mapping->identity);
    mappings_clear(&own);
    munmap(page, 1);
    return is_same;
}

/* The last two lead even to a file that has been deleted, but map_files is for root only. */
int mapping_open(const mapping_t *mapping)
{
    strv_t paths = {0};
    strv_addf(&paths, "/proc/%d/root%s", mapping->pid, mapping_own_path(mapping));
    strv_add(&paths, mapping->path);
    strv_addf(&paths, "/proc/%d/exe", mapping->pid);
    strv_addf(&paths, "/proc/%d/map_files/%" PRIxPTR "-%" PRIxPTR, mapping->pid, mapping->start,
              mapping->end);
    int fd = -1;
    for (size_t i = 0; i < paths.count && fd < 0; i++)
        if ((fd = open_for(mapping->pid, paths.items[i])) >= 0 && !is_mapped_file(mapping, fd))
            fd_close(&fd);
    strv_clear(&paths);
    return fd;
}
