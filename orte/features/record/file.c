#include "orte/features/record/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "opal/sys/blocking.h"
#include "opal/sys/files.h"
#include "opal/util/text.h"

static bool write_line(int fd, const char *text)
{
    bool ok =
        fd >= 0 && (!text || (write_fully(fd, text, strlen(text)) && write_fully(fd, "\n", 1)));
    int error = errno;
    if (fd >= 0 && close(fd) != 0)
        return false;
    errno = error;
    return ok;
}

/* A symbolic link stays one. */
static bool replace_file(const char *path, const char *text, uint32_t mask)
{
    char *real = realpath(path, NULL), *temporary = xasprintf("%s.XXXXXX", real ? real : path);
    int fd = mkostemp(temporary, O_CLOEXEC);
    if (fd >= 0)
        fchmod(fd, 0666 & ~mask);
    bool ok = write_line(fd, text) && (!text || rename(temporary, real ? real : path) == 0);
    int error = errno;
    if (fd >= 0 && (!ok || !text))
        unlink(temporary);
    free(temporary);
    free(real);
    errno = error;
    return ok;
}

bool record_is_stream(const char *path)
{
    struct stat status;
    call_note_path(path);
    return after_prefix(path, "/dev/std") || after_prefix(path, "/dev/fd/") ||
           (stat(path, &status) == 0 && !S_ISREG(status.st_mode));
}

/* False with errno set. */
static bool write_file(const char *path, const char *text, uint32_t mask)
{
    struct stat status;
    call_note_path(path);
    if (stat(path, &status) != 0)
        return replace_file(path, text, mask);
    errno = EISDIR;
    if (S_ISDIR(status.st_mode) || access(path, W_OK) != 0)
        return false;
    if (record_is_stream(path))
        return !text || write_line(open(path, O_WRONLY | O_APPEND | O_CLOEXEC), text);
    return replace_file(path, text, mask);
}

bool record_write(const char *path, const char *text, uint32_t mask, problem_t *problem)
{
    if (write_file(path, text, mask))
        return true;
    if (errno == EISDIR)
        return refuse(problem, "cannot write the record to %s: it is a folder; name a file in it",
                      path);
    return refuse(problem, "cannot write the record to %s: %s; choose another with --record", path,
                  strerror(errno));
}

bool record_write_for_site(char *path, const char *text, uint32_t mask, problem_t *problem)
{
    int error = file_make_folders(path);
    return write_file(path, text, mask) ||
           refuse(problem, "cannot write the site's record to %s: %s; record_file names it", path,
                  strerror(errno == ENOENT && error ? error : errno));
}
