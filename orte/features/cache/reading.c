#include "orte/features/cache/reading.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sodium.h>
#include <unistd.h>

#include "opal/sys/blocking.h"
#include "opal/util/mem.h"

/* A mount has one device, so files from several must differ in their inodes alone. The dynamic
 * linker takes two libraries with the same inode for one. */
static uint64_t unique_inode(dev_t device, ino_t inode)
{
    return inode ^ ((uint64_t) device * UINT64_C(0x9e3779b97f4a7c15) & ~(uint64_t) UINT32_MAX);
}

/* A folder that has been replaced would give names of one version with files of another. */
static bool is_in_same_folder(const reading_t *reading)
{
    struct stat status;
    char *folder = xstrndup(reading->path, (size_t) (strrchr(reading->path, '/') - reading->path));
    bool is_same = !reading->folder_inode ||
                   (stat(folder, &status) == 0 &&
                    unique_inode(status.st_dev, status.st_ino) == reading->folder_inode);
    free(folder);
    return is_same;
}

static int read_status(reading_t *reading)
{
    char target[PATH_MAX] = "";
    node_status_t status = {.target = target};
    if (lstat(reading->path, &status.stat) != 0 ||
        (S_ISLNK(status.stat.st_mode) && readlink(reading->path, target, sizeof target - 1) < 0))
        return errno == ENOENT || errno == ENOTDIR ? ESTALE : errno;
    if (!is_in_same_folder(reading))
        return ESTALE;
    status.stat.st_ino = unique_inode(status.stat.st_dev, status.stat.st_ino);
    status.is_readable = S_ISLNK(status.stat.st_mode) || access(reading->path, R_OK) == 0;
    reading->data = status_encode(&status);
    return 0;
}

static int by_name(const void *a, const void *b)
{
    return strcmp(((const listed_t *) a)->name, ((const listed_t *) b)->name);
}

static int read_entries(DIR *folder, reading_t *reading)
{
    struct stat status;
    if (fstat(dirfd(folder), &status) != 0)
        return errno;
    uint64_t inode = unique_inode(status.st_dev, status.st_ino);
    if (reading->folder_inode && reading->folder_inode != inode)
        return ESTALE;
    reading->folder_inode = inode;
    for (;;) {
        errno = 0;
        const struct dirent *entry = readdir(folder);
        if (!entry)
            return errno;
        *APPEND(reading->entries, reading->entry_count) =
            (listed_t){.name = xstrdup(entry->d_name),
                       .inode = unique_inode(status.st_dev, entry->d_ino),
                       .type = entry->d_type};
    }
}

static int read_listing(reading_t *reading)
{
    DIR *folder = opendir(reading->path);
    if (!folder)
        return errno == ENOENT || errno == ENOTDIR ? ESTALE : errno;
    int error = read_entries(folder, reading);
    closedir(folder);
    if (reading->entry_count > 1)
        qsort(reading->entries, reading->entry_count, sizeof *reading->entries, by_name);
    return error;
}

static int fill(int fd, bytes_t *block, off_t offset)
{
    for (size_t filled = 0; filled < block->size;) {
        ssize_t got =
            pread(fd, block->data + filled, block->size - filled, offset + (off_t) filled);
        if (got <= 0)
            return got < 0 ? errno : ESTALE;
        filled += (size_t) got;
    }
    return 0;
}

static int fetch_block(int fd, off_t size, uint32_t block, bytes_t **data, digest_t *digest)
{
    static const uint8_t key[crypto_shorthash_siphashx24_KEYBYTES];
    off_t offset = (off_t) block * BLOCK_BYTES;
    *data = bytes_create(offset < size ? (size_t) MIN(size - offset, BLOCK_BYTES) : 0);
    int error = fill(fd, *data, offset);
    digest->block = block;
    if (!error)
        crypto_shorthash_siphashx24(digest->hash, (*data)->data, (*data)->size, key);
    return error;
}

static int check_digests(int fd, reading_t *reading)
{
    struct stat now;
    if (fstat(fd, &now) != 0)
        return errno;
    reading->version.st_ctim = now.st_ctim;
    int error = 0;
    for (size_t i = 0; !error && i < reading->digest_count; i++) {
        bytes_t *data;
        digest_t digest;
        call_note_path(reading->path);
        error =
            fetch_block(fd, reading->version.st_size, reading->digests[i].block, &data, &digest);
        if (!error && memcmp(&digest, &reading->digests[i], sizeof digest) != 0)
            error = ESTALE;
        bytes_unref(data);
    }
    return error;
}

/* The time of change shows a write whose date was set back. But it also moves with each hard link,
 * and conda makes those to a package's files for every environment that uses the package. */
static int check_version(int fd, const struct stat *version)
{
    struct stat now;
    if (fstat(fd, &now) != 0)
        return errno;
    if (unique_inode(now.st_dev, now.st_ino) != version->st_ino ||
        now.st_size != version->st_size || !is_same_time(now.st_mtim, version->st_mtim))
        return ESTALE;
    return is_same_time(now.st_ctim, version->st_ctim) ? 0 : EAGAIN;
}

/* The version is checked last, and so holds for all the bytes that were read. */
static int read_block(reading_t *reading)
{
    int fd = open(reading->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW);
    if (fd < 0)
        return errno == ENOENT || errno == ENOTDIR || errno == ELOOP ? ESTALE : errno;
    int error = reading->retries > 0 ? check_digests(fd, reading) : 0;
    if (!error)
        error = fetch_block(fd, reading->version.st_size, reading->key.part, &reading->data,
                            &reading->digest);
    if (!error)
        error = check_version(fd, &reading->version);
    close(fd);
    return error;
}

void reading_run(void *data)
{
    reading_t *reading = data;
    call_note_path(reading->path);
    reading->error = reading->key.part == PART_STATUS    ? read_status(reading)
                     : reading->key.part == PART_LISTING ? read_listing(reading)
                                                         : read_block(reading);
}

void reading_destroy(void *data)
{
    reading_t *reading = data;
    for (size_t i = 0; i < reading->entry_count; i++)
        free((char *) reading->entries[i].name);
    bytes_unref(reading->data);
    free(reading->entries);
    free(reading->digests);
    free(reading->path);
    free(reading);
}
