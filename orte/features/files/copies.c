#include "orte/features/files/copies.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "opal/sys/children.h"
#include "opal/sys/files.h"
#include "opal/util/containers.h"
#include "opal/util/text.h"
#include "orte/odls/copy_list.h"
#include "orte/odls/leftovers.h"

/* Copies are dated back, so that a rank's write shows even on a file system with a coarse clock. */
enum { BACKDATED_SECONDS = 2 };

typedef struct copies {
    uint32_t session;
    char *folder; /* NULL if it could not be made */
    char *failure;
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
    copies_t *copies = xmemdup(
        &(copies_t){.session = session, .open_file = -1, .date = time(NULL) - BACKDATED_SECONDS},
        sizeof *copies);
    DL_APPEND(all, copies);
    const char *parent = tmpdir && *tmpdir == '/' ? tmpdir : "/tmp";
    char *pattern = xasprintf("%s/" COPIES_PREFIX "XXXXXX", parent);
    if (mkdtemp(pattern)) {
        copies->folder = xstrdup(pattern);
        leftovers_note_folder(pattern, REMOVE_COPIES);
    }
    if (!copies->folder || !copy_list_create(pattern))
        copies->failure = xasprintf("no folder can be made in %s: %s", parent, strerror(errno));
    free(pattern);
    return copies;
}

/* The whole size is claimed at once, so that a full disk shows before the rest is sent. */
static bool create_file(copies_t *copies, const char *path, uint64_t size)
{
    fd_close(&copies->open_file);
    copies->open_file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    return copies->open_file >= 0 &&
           (size == 0 || fallocate(copies->open_file, 0, 0, (off_t) size) == 0 ||
            errno == EOPNOTSUPP);
}

static bool create_folder(const copies_t *copies, const char *name, size_t length)
{
    char *own_name = xstrndup(name, length), *path = absolute_path(copies->folder, own_name);
    bool ok = mkdir(path, 0777) == 0 ? copy_list_add(copies->folder, own_name) : errno == EEXIST;
    free(path);
    free(own_name);
    return ok;
}

static bool create(copies_t *copies, const file_piece_t *piece)
{
    const char *name = piece->name;
    bool ok = true;
    for (const char *slash = strchr(name, '/'); ok && slash; slash = strchr(slash + 1, '/'))
        ok = create_folder(copies, name, (size_t) (slash - name));
    char *path = absolute_path(copies->folder, name);
    ok = ok && (S_ISDIR(piece->mode) ? create_folder(copies, name, strlen(name)) &&
                                           chmod(path, (piece->mode & ACCESSPERMS) | S_IRWXU) == 0
                                     : create_file(copies, path, piece->size));
    free(path);
    return ok;
}

static bool append(copies_t *copies, const file_piece_t *piece)
{
    int fd = copies->open_file;
    if (!write_fully(fd, piece->data.data, piece->data.size) ||
        fchmod(fd, piece->mode & ACCESSPERMS) != 0 ||
        futimens(fd, (struct timespec[]){{.tv_nsec = UTIME_OMIT}, {.tv_sec = copies->date}}) != 0)
        return false;
    if (piece->offset + piece->data.size < piece->size)
        return true;
    copies->open_file = -1;
    return close(fd) == 0;
}

/* A file is listed after each piece, so that half of one is removed too. */
static bool write_piece(copies_t *copies, const file_piece_t *piece)
{
    return (piece->offset > 0 || create(copies, piece)) &&
           (S_ISDIR(piece->mode) ||
            (append(copies, piece) && copy_list_add(copies->folder, piece->name)));
}

void copies_write(const file_piece_t *piece, const char *tmpdir)
{
    copies_t *copies = find(piece->session);
    copies = copies ? copies : begin(piece->session, tmpdir);
    if (!copies->failure && !write_piece(copies, piece))
        copies->failure = xasprintf("%s cannot be written in %.*s: %s", piece->name,
                                    (int) (strrchr(copies->folder, '/') - copies->folder),
                                    copies->folder, strerror(errno));
}

const char *copies_failure(uint32_t session)
{
    return find(session) ? find(session)->failure : NULL;
}

const char *copies_folder(uint32_t session)
{
    return find(session) ? find(session)->folder : NULL;
}

/* False if it is kept. */
static bool remove_folder(const copies_t *copies)
{
    leftovers_forget_folder(copies->folder);
    if (copies->failure) /* so no rank has run */
        file_remove_tree(copies->folder);
    return copy_list_remove_unchanged(copies->folder);
}

char *copies_remove(uint32_t session)
{
    copies_t *copies = find(session);
    if (!copies)
        return NULL;
    char *kept = copies->folder && !remove_folder(copies) ? xstrdup(copies->folder) : NULL;
    fd_close(&copies->open_file);
    DL_DELETE(all, copies);
    free(copies->folder);
    free(copies->failure);
    free(copies);
    return kept;
}

void copies_remove_all(void)
{
    while (all)
        free(copies_remove(all->session));
}
