#include "opal/sys/files.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <glob.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <unistd.h>

#include "opal/sys/blocking.h"
#include "opal/util/bounds.h"
#include "opal/util/text.h"

static char *read_to_end(int fd, size_t *size)
{
    size_t capacity = 4096;
    char *text = xmalloc(capacity);
    ssize_t got = 0;
    *size = 0;
    while (*size <= MAX_FILE_BYTES && (got = read(fd, text + *size, capacity - *size - 1)) > 0) {
        *size += (size_t) got;
        if (*size + 1 == capacity) {
            capacity = MIN(2 * capacity, MAX_FILE_BYTES + 2);
            text = xrealloc(text, capacity);
        }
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
    call_note_path(path);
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

bool file_allows(const char *path, int mode)
{
    call_note_path(path);
    return access(path, mode) == 0;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    remove(path);
    return 0;
}

void file_remove_tree(const char *path)
{
    call_note_path(path);
    if (rmdir(path) != 0 && errno != ENOENT)
        nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

int file_make_folders(char *path)
{
    int error = 0;
    call_note_path(path);
    for (char *slash = path; *slash && (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        if (mkdir(path, 0777) != 0 && errno != EEXIST && !error)
            error = errno;
    }
    return error;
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

/* From an opening quote to its closing one, or else to the last character. */
static size_t quoted_length(const char *quote)
{
    size_t length = 1;
    while (quote[length] && quote[length] != *quote)
        length += *quote == '"' && quote[length] == '\\' && quote[length + 1] ? 2 : 1;
    return quote[length] ? length : length - 1;
}

/* No-break spaces and byte order marks become spaces, except between quotes. */
static char *blank_out_unseen(char *line)
{
    for (char *at = line; *(at += strcspn(at, "\\'\"\xc2\xef")); at++) {
        const char *after = after_prefix(at, "\xc2\xa0");
        after = after ? after : after_prefix(at, "\xef\xbb\xbf");
        if (after)
            memset(at, ' ', (size_t) (after - at));
        else if (*at == '\\')
            at += at[1] != '\0';
        else if (*at == '\'' || *at == '"')
            at += quoted_length(at);
    }
    return line;
}

bool lines_parse(const char *name, char *text, line_fn *visit, void *context, problem_t *problem)
{
    for (size_t number = 1; *text; number++) {
        char *end = text + strcspn(text, "\r\n");
        char *next = end + (after_prefix(end, "\r\n") ? 2 : *end != '\0');
        *end = '\0';
        char *line = trim(blank_out_unseen(text));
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
    else if (errno == EFBIG)
        problem_set(problem, STATUS_REFUSED, "the %s %s is larger than the limit of %d MB", kind,
                    path, MAX_FILE_BYTES >> 20);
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

static char *without_quotes_and_comment(char *value)
{
    char *close = *value && strchr("\"'", *value) ? strrchr(value + 1, *value) : NULL;
    if (close && strchr("#", close[1 + strspn(close + 1, " \t")])) {
        *close = '\0';
        return value + 1;
    }
    char *hash = strchr(value, '#');
    while (hash && hash > value && !isspace((unsigned char) hash[-1]))
        hash = strchr(hash + 1, '#');
    if (hash)
        *hash = '\0';
    return trim(value);
}

bool assignment_parse(char *line, assignment_t *assignment, problem_t *problem)
{
    char *name_end = line + strcspn(line, " \t="), *equals = name_end + strspn(name_end, " \t");
    if (name_end == line || *equals != '=')
        return refuse(problem, "expected NAME = VALUE, not \"%s\"", line);
    *name_end = '\0';
    char *written = trim(equals + 1);
    size_t length = strlen(written);
    char *value = without_quotes_and_comment(written);
    *assignment =
        (assignment_t){.name = line, .value = value, .is_verbatim = strlen(value) == length};
    return true;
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
    call_note_path(pattern);
    if (glob(pattern, GLOB_NOSORT, NULL, &found) == 0)
        strv_extend(&names, found.gl_pathv);
    globfree(&found);
    free(pattern);
    return names;
}

typedef struct {
    char *path, *contents;
    size_t size;
} reading_t;

static void read_on_thread(void *data)
{
    reading_t *reading = data;
    reading->contents = file_read(reading->path, &reading->size);
}

static void release_reading(void *data)
{
    reading_t *reading = data;
    free(reading->path);
    free(reading->contents);
    free(reading);
}

/* Reads of /proc that have not returned. While a process has one, no other is tried. */
static struct {
    pthread_mutex_t lock;
    struct {
        pid_t pid;
        call_t *call;
    } * items;
    size_t count;
} stuck = {.lock = PTHREAD_MUTEX_INITIALIZER};

static bool is_stuck(pid_t pid)
{
    for (size_t i = stuck.count; i-- > 0;) {
        if (call_wait(stuck.items[i].call, 0)) {
            call_abandon(stuck.items[i].call);
            stuck.items[i] = stuck.items[--stuck.count];
        } else if (stuck.items[i].pid == pid) {
            return true;
        }
    }
    return false;
}

/* A hung file system stops many processes at once, so only the first gets much patience. */
static char *read_unless_stuck(pid_t pid, const char *path, size_t *size)
{
    static const call_type_t type = {.work = read_on_thread, .release = release_reading};
    reading_t *reading = xmemdup(&(reading_t){.path = xstrdup(path)}, sizeof *reading);
    call_t *call = call_start(NULL, &type, reading, NULL);
    if (!call)
        return file_read(path, size);
    if (!call_wait_unless_stuck(call, stuck.count == 0 ? 0.2 : 0.01)) {
        APPEND(stuck.items, stuck.count)->pid = pid;
        stuck.items[stuck.count - 1].call = call;
        return NULL;
    }
    char *contents = reading->contents;
    reading->contents = NULL;
    *size = reading->size;
    call_abandon(call);
    return contents;
}

/* All but two of the files need a lock that a process holds while it pages or calls exec. */
char *proc_file_read(pid_t pid, const char *name, size_t *size)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    if (same_text(name, "status") || same_text(name, "comm"))
        return file_read(path, size);
    pthread_mutex_lock(&stuck.lock);
    char *contents =
        is_stuck(pid) ? NULL : read_unless_stuck(pid, path, size ? size : &(size_t){0});
    pthread_mutex_unlock(&stuck.lock);
    return contents;
}

bool proc_entries_read(pid_t pid, const char *name, strv_t *entries)
{
    size_t size = 0;
    char *text = proc_file_read(pid, name, &size);
    if (!text)
        return false;
    for (size_t at = 0; at < size; at += strlen(text + at) + 1)
        strv_add(entries, text + at);
    free(text);
    return true;
}

/* "" if the field is missing. */
static const char *status_field(const char *text, const char *label)
{
    const char *line = text ? strstr(text, label) : NULL;
    return line ? line + strlen(label) : "";
}

proc_status_t proc_status_read(pid_t pid)
{
    char *text = proc_file_read(pid, "status", NULL);
    proc_status_t status = {
        .state = *status_field(text, "\nState:\t"),
        .is_killed = signal_mask_has(strtoull(status_field(text, "\nSigPnd:"), NULL, 16), SIGKILL),
        .parent = (pid_t) strtol(status_field(text, "\nPPid:"), NULL, 10),
        .tracer = (pid_t) strtol(status_field(text, "\nTracerPid:"), NULL, 10),
        .pending = strtoull(status_field(text, "\nShdPnd:"), NULL, 16),
        .ignored = strtoull(status_field(text, "\nSigIgn:"), NULL, 16)};
    free(text);
    return status;
}
