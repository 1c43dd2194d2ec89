/* Whole files, files of lines that people write, and where this installation keeps its own. */
#pragma once

#include <sys/types.h>

#include "opal/util/problem.h"
#include "opal/util/strv.h"

/* The contents with a NUL added, or NULL with errno set. `size` may be NULL. The caller frees it.
 */
char *file_read(const char *path, size_t *size);

/* As access(2). */
bool file_allows(const char *path, int mode);

/* Removes a folder and all below it, without following links. */
void file_remove_tree(const char *path);

/* Makes those that lead to a path, as far as it can. It changes `path` only meanwhile. Returns
 * the errno of the first that it could not make, or 0. */
int file_make_folders(char *path);

/* Keeps descriptors 0 to 2 from being taken for something else, if we were started without them. */
void occupy_standard_descriptors(void);

/* Writes everything, waiting if need be. False with errno set. */
bool write_fully(int fd, const void *data, size_t size);

/* As file_read, for a text file that a user named. `kind` is its role, such as "host file". */
char *file_read_text(const char *path, const char *kind, problem_t *problem);

/* May change `line`. A problem that it reports gets "file:line: " put in front. */
typedef bool line_fn(void *context, char *line, size_t number, problem_t *problem);

/* Calls `visit` with each line, trimmed, that is neither blank nor a # comment. Any line ending, a
 * byte order mark and no-break spaces are accepted. */
bool lines_read(const char *path, const char *kind, line_fn *visit, void *context,
                problem_t *problem);
bool lines_parse(const char *name, char *text, line_fn *visit, void *context, problem_t *problem);

typedef struct {
    char *name, *value; /* within the line */
    bool is_verbatim;   /* no quotes and no comment were taken off the value */
} assignment_t;

/* Cuts up a trimmed line of NAME = VALUE. The value may be in quotes, and a # after a blank starts
 * a comment. */
bool assignment_parse(char *line, assignment_t *assignment, problem_t *problem);

/* A path under the prefix that this program runs from, wherever that was moved. Caller frees. */
char *installed_path(const char *relative);

/* `path` as seen from the folder `base`, or from the current one if that is NULL. Caller frees. */
char *absolute_path(const char *base, const char *path);

/* The paths that match. Takes the pattern. */
strv_t find_files(char *pattern);

/* As file_read, for /proc/PID/NAME. Also NULL, within a moment, if the process is so stuck that
 * the kernel would make us wait. */
char *proc_file_read(pid_t pid, const char *name, size_t *size);
/* Adds the entries of "environ" or "cmdline" to a list. False where proc_file_read gives NULL. */
bool proc_entries_read(pid_t pid, const char *name, strv_t *entries);

typedef struct {
    char state;                /* a letter, as ps shows it */
    bool is_killed;            /* a fatal signal is waiting for this thread to leave the kernel */
    pid_t parent, tracer;      /* 0 for none */
    uint64_t pending, ignored; /* masks of signals; the first has those sent to the whole process */
} proc_status_t;

/* From /proc/PID/status. All is zero if there is no such process. */
proc_status_t proc_status_read(pid_t pid);

static inline bool signal_mask_has(uint64_t mask, int number)
{
    return mask >> (number - 1) & 1;
}
