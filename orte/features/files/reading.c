#include "orte/features/files/reading.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "opal/sys/blocking.h"

enum { PIECE_BYTES = 256 << 10, BATCH_BYTES = 2 << 20, COST_OF_A_FILE = 4 << 10 };

batch_t *batch_create(const files_options_t *options, const file_version_t *versions, size_t first,
                      uint64_t offset)
{
    size_t count = MIN(options->count - first, BATCH_BYTES / COST_OF_A_FILE);
    batch_t *batch = NEW(batch_t);
    *batch = (batch_t){.versions = xmemdup(versions + first, count * sizeof *versions),
                       .offset = offset};
    for (size_t i = 0; i < count; i++)
        strv_add(&batch->paths, options->files[first + i].path);
    return batch;
}

/* A folder's version does not matter, as mpirun has listed what is in it. */
static bool is_version(file_version_t *version, const struct stat *status)
{
    if (S_ISDIR(status->st_mode))
        return true;
    if (!version->is_known)
        *version = (file_version_t){
            .is_known = true, .size = (uint64_t) status->st_size, .changed = status->st_mtim};
    return version->size == (uint64_t) status->st_size &&
           version->changed.tv_sec == status->st_mtim.tv_sec &&
           version->changed.tv_nsec == status->st_mtim.tv_nsec;
}

/* Returns why it has failed, or NULL. The version is checked last, and so holds for these bytes. */
static const char *read_piece(int fd, file_version_t *version, file_piece_t *piece)
{
    static const char changed[] = "it has changed since the job began to copy it";
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0)
        return strerror(errno);
    if (!is_version(version, &status))
        return changed;
    piece->mode = status.st_mode;
    piece->size = version->size;
    bytes_t *data = bytes_create(MIN(piece->size - piece->offset, PIECE_BYTES));
    ssize_t got = data->size > 0 ? pread(fd, data->data, data->size, (off_t) piece->offset) : 0;
    piece->data = (span_t){.owner = data, .data = data->data, .size = (size_t) MAX(got, 0)};
    if (got < 0 || fstat(fd, &status) != 0)
        return strerror(errno);
    return (got > 0 || data->size == 0) && is_version(version, &status) ? NULL : changed;
}

void batch_read(void *data)
{
    batch_t *batch = data;
    for (size_t i = 0, cost = 0; i < batch->paths.count && cost < BATCH_BYTES;) {
        const char *path = batch->paths.items[i];
        file_piece_t *piece = APPEND(batch->pieces, batch->count);
        piece->offset = batch->offset;
        call_note_path(path);
        int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
        const char *failure = read_piece(fd, &batch->versions[i], piece);
        fd_close(&fd);
        if (failure) {
            problem_set(&batch->problem, STATUS_REFUSED, "cannot preload %s: %s", path, failure);
            return;
        }
        cost += piece->data.size + COST_OF_A_FILE;
        batch->offset = piece_ends_file(piece) ? 0 : piece->offset + piece->data.size;
        i += piece_ends_file(piece);
    }
}

void batch_destroy(void *data)
{
    batch_t *batch = data;
    for (size_t i = 0; i < batch->count; i++)
        bytes_unref(batch->pieces[i].data.owner);
    strv_clear(&batch->paths);
    free(batch->versions);
    free(batch->pieces);
    free(batch);
}
