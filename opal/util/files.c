#include "opal/util/files.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <glob.h>
#include <limits.h>
#include <poll.h>
#include <unistd.h>

#include "opal/util/bounds.h"
#include "opal/util/text.h"

static char *read_to_end(int fd, size_t *size)
{
    size_t capacity = 4096;
    char *text = xmalloc(capacity);
    ssize_t got;
    *size = 0;
    while ((got = read(fd, text + *size, capacity - *size - 1)) > 0 && *size <= MAX_FILE_BYTES) {
        *size += (size_t) got;
        if (*size + 1 == capacity)
            text = xrealloc(text, capacity *= 2);
    }
    if (got != 0) {
        int error = got < 0 ? errno : EFBIG;
        free(text);
        errno = error;
        return NULL;
    }
    text[*size] = '\0';
    return text;
}

char *file_read(const char *path, size_t *size)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return NULL;
    size_t unwanted;
    char *text = read_to_end(fd, size ? size : &unwanted);
    int error = errno;
    close(fd);
    errno = error;
    return text;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    remove(path);
    return 0;
}

void file_remove_tree(const char *path)
{
    if (rmdir(path) != 0 && errno != ENOENT)
        nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

void file_make_folders(char *path)
{
    for (char *slash = path; *slash && (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path, 0777);
    }
}

void occupy_standard_descriptors(void)
{
    int fd;
    while ((fd = open("/dev/null", O_RDONLY)) >= 0 && fd <= STDERR_FILENO)
        continue; /* read-only, so that output still fails */
    if (fd >= 0)
        close(fd);
}

bool write_fully(int fd, const void *data, size_t size)
{
    for (const char *at = data; size > 0;) {
        ssize_t written = write(fd, at, size);
        if (written >= 0) {
            at += written;
            size -= (size_t) written;
        } else if (errno == EAGAIN) {
            poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1);
        } else if (errno != EINTR) {
            return false;
        }
    }
    return true;
}

static void blank_out(char *text, const char *sequence)
{
    while ((text = strstr(text, sequence)))
        memset(text, ' ', strlen(sequence));
}

bool lines_parse(const char *name, char *text, line_fn *visit, void *context, problem_t *problem)
{
    blank_out(text, "\xef\xbb\xbf");
    blank_out(text, "\xc2\xa0");
    for (size_t number = 1; *text; number++) {
        char *end = text + strcspn(text, "\r\n");
        char *next = end + (after_prefix(end, "\r\n") ? 2 : *end != '\0');
        *end = '\0';
        char *line = trim(text);
        if (*line && *line != '#' && !visit(context, line, number, problem))
            return fail_with(problem, problem->status, "%s:%zu: %s", name, number, problem->text);
        text = next;
    }
    return true;
}

char *file_read_text(const char *path, const char *kind, problem_t *problem)
{
    size_t size;
    char *text = file_read(path, &size);
    if (text && strlen(text) == size)
        return text;
    if (text)
        problem_set(problem, STATUS_REFUSED, "the %s %s is UTF-16 or binary; save it as UTF-8 text",
                    kind, path);
    else
        problem_set(problem, STATUS_REFUSED, "cannot read the %s %s: %s", kind, path,
                    strerror(errno));
    free(text);
    return NULL;
}

bool lines_read(const char *path, const char *kind, line_fn *visit, void *context,
                problem_t *problem)
{
    char *text = file_read_text(path, kind, problem);
    bool ok = text && lines_parse(path, text, visit, context, problem);
    free(text);
    return ok;
}

char *installed_path(const char *relative)
{
    char prefix[PATH_MAX] = "";
    ssize_t length = readlink("/proc/self/exe", prefix, sizeof prefix - 1);
    for (int level = 0; level < 2 && length > 0; level++) { /* PREFIX/bin/PROGRAM */
        char *slash = strrchr(prefix, '/');
        if (slash)
            *slash = '\0';
    }
    return xasprintf("%s/%s", length > 0 ? prefix : ROLLCALL_PREFIX, relative);
}

char *absolute_path(const char *base, const char *path)
{
    char here[PATH_MAX];
    if (!base && path[0] != '/')
        base = getcwd(here, sizeof here);
    if (path[0] == '/' || !base)
        return xstrdup(path);
    return xasprintf("%s/%s", same_text(base, "/") ? "" : base, path);
}

strv_t find_files(char *pattern)
{
    strv_t names = {0};
    glob_t found = {0};
    if (glob(pattern, GLOB_NOSORT, NULL, &found) == 0)
        strv_extend(&names, found.gl_pathv);
    globfree(&found);
    free(pattern);
    return names;
}

char *proc_file_read(pid_t pid, const char *name, size_t *size)
{
    char *path = xasprintf("/proc/%d/%s", pid, name), *contents = file_read(path, size);
    free(path);
    return contents;
}
