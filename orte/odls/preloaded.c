#include "orte/odls/preloaded.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "opal/util/children.h"
#include "opal/util/containers.h"
#include "opal/util/files.h"
#include "opal/util/text.h"
#include "orte/odls/leftovers.h"

/* Copies are dated this long before their folder, so any write of a rank's shows in their time. */
enum { BACKDATED_SECONDS = 2 };

typedef struct copies {
    uint32_t session;
    char *folder; /* NULL if it could not be made */
    char *failure;
    strv_t paths; /* as they were made */
    int open_file;
    time_t date; /* of every copy */
    struct copies *prev, *next;
} copies_t;

static copies_t *all;

static copies_t *find(uint32_t session)
{
    copies_t *copies;
    DL_SEARCH_SCALAR(all, copies, session, session);
    return copies;
}

static copies_t *begin(uint32_t session, const char *tmpdir)
{
    copies_t *copies =
        xmemdup(&(copies_t){session, .open_file = -1, .date = time(NULL) - BACKDATED_SECONDS},
                sizeof *copies);
    DL_APPEND(all, copies);
    const char *parent = tmpdir && *tmpdir == '/' ? tmpdir : "/tmp";
    char *pattern = xasprintf("%s/rollcall-files.XXXXXX", parent);
    if (mkdtemp(pattern)) {
        copies->folder = xstrdup(pattern);
        leftovers_note_folder(pattern);
    } else {
        copies->failure = xasprintf("no folder can be made in %s: %s", parent, strerror(errno));
    }
    free(pattern);
    return copies;
}

/* The whole size is claimed at once, so that a full disk shows before the rest is sent. */
static bool create(copies_t *copies, const file_piece_t *piece)
{
    char *path = absolute_path(copies->folder, piece->name);
    file_make_folders(path);
    strv_take(&copies->paths, path);
    if (S_ISDIR(piece->mode))
        return (mkdir(path, S_IRWXU) == 0 || errno == EEXIST) &&
               chmod(path, (piece->mode & ACCESSPERMS) | S_IRWXU) == 0;
    fd_close(&copies->open_file);
    copies->open_file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    return copies->open_file >= 0 &&
           (piece->size == 0 || fallocate(copies->open_file, 0, 0, (off_t) piece->size) == 0 ||
            errno == EOPNOTSUPP);
}

static bool finish(copies_t *copies, const file_piece_t *piece)
{
    int fd = copies->open_file;
    if (fchmod(fd, piece->mode & ACCESSPERMS) != 0 ||
        futimens(fd, (struct timespec[]){{.tv_nsec = UTIME_OMIT}, {.tv_sec = copies->date}}) != 0)
        return false;
    copies->open_file = -1;
    return close(fd) == 0;
}

static bool write_piece(copies_t *copies, const file_piece_t *piece)
{
    return (piece->offset > 0 || create(copies, piece)) &&
           (S_ISDIR(piece->mode) ||
            (write_fully(copies->open_file, piece->data.data, piece->data.size) &&
             (piece->offset + piece->data.size < piece->size || finish(copies, piece))));
}

void preloaded_write(const file_piece_t *piece, const char *tmpdir)
{
    copies_t *copies = find(piece->session);
    copies = copies ? copies : begin(piece->session, tmpdir);
    if (!copies->failure && !write_piece(copies, piece))
        copies->failure = xasprintf("%s cannot be written in %.*s: %s", piece->name,
                                    (int) (strrchr(copies->folder, '/') - copies->folder),
                                    copies->folder, strerror(errno));
}

const char *preloaded_failure(uint32_t session)
{
    return find(session) ? find(session)->failure : NULL;
}

const char *preloaded_folder(uint32_t session)
{
    return find(session) ? find(session)->folder : NULL;
}

static void remove_unchanged(const copies_t *copies, char *path)
{
    struct stat status;
    if (lstat(path, &status) == 0 && S_ISREG(status.st_mode) &&
        status.st_mtim.tv_sec == copies->date)
        unlink(path);
    rmdir(path);
    for (char *slash; (slash = strrchr(path, '/')) > path + strlen(copies->folder);) {
        *slash = '\0';
        rmdir(path);
    }
}

/* False if it is kept. */
static bool remove_folder(const copies_t *copies)
{
    leftovers_forget_folder(copies->folder);
    if (copies->failure || copies->open_file >= 0) { /* no rank has run */
        file_remove_tree(copies->folder);
        return true;
    }
    for (size_t i = copies->paths.count; i-- > 0;)
        remove_unchanged(copies, copies->paths.items[i]);
    return rmdir(copies->folder) == 0 || errno == ENOENT;
}

char *preloaded_remove(uint32_t session)
{
    copies_t *copies = find(session);
    if (!copies)
        return NULL;
    char *kept = copies->folder && !remove_folder(copies) ? xstrdup(copies->folder) : NULL;
    fd_close(&copies->open_file);
    DL_DELETE(all, copies);
    strv_clear(&copies->paths);
    free(copies->folder);
    free(copies->failure);
    free(copies);
    return kept;
}

void preloaded_remove_all(void)
{
    while (all)
        free(preloaded_remove(all->session));
}
