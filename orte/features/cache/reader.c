#include "orte/features/cache/reader.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "opal/sys/files.h"
#include "opal/util/text.h"

typedef struct {
    char *name; /* the whole path, for a cached folder itself */
    uint32_t parent;
    bytes_t *status, *listing; /* or NULL */
} node_t;

struct reader {
    node_t *nodes;
    size_t count, folder_count;
    file_calls_t *calls;
    item_read_fn *callback;
    void *context;
};

/* One blocking call. */
typedef struct {
    item_key_t key;
    char *path;
    struct stat version; /* that a block's file must have */
    int error;
    bytes_t *data;     /* a status or a block */
    listed_t *entries; /* a listing, whose names these own */
    size_t entry_count;
} reading_t;

/* Off the loop */

/* A mount has one device, so files from several must differ in their inodes alone. The dynamic
 * linker takes two libraries with the same inode for one. */
static uint64_t unique_inode(dev_t device, ino_t inode)
{
    return inode ^ ((uint64_t) device * UINT64_C(0x9e3779b97f4a7c15) & ~(uint64_t) UINT32_MAX);
}

static int read_status(reading_t *reading)
{
    char target[PATH_MAX] = "";
    node_status_t status = {.target = target};
    if (lstat(reading->path, &status.stat) != 0 ||
        (S_ISLNK(status.stat.st_mode) && readlink(reading->path, target, sizeof target - 1) < 0))
        return errno;
    status.stat.st_ino = unique_inode(status.stat.st_dev, status.stat.st_ino);
    status.is_readable = S_ISLNK(status.stat.st_mode) || access(reading->path, R_OK) == 0;
    reading->data = status_encode(&status);
    return 0;
}

static int by_name(const void *a, const void *b)
{
    return strcmp(((const listed_t *) a)->name, ((const listed_t *) b)->name);
}

static int read_listing(reading_t *reading)
{
    struct stat status;
    DIR *folder = opendir(reading->path);
    if (!folder)
        return errno;
    int error = fstat(dirfd(folder), &status) == 0 ? 0 : errno;
    while (!error) {
        errno = 0;
        const struct dirent *entry = readdir(folder);
        error = entry ? 0 : errno;
        if (!entry)
            break;
        *APPEND(reading->entries, reading->entry_count) =
            (listed_t){.name = xstrdup(entry->d_name),
                       .inode = unique_inode(status.st_dev, entry->d_ino),
                       .type = entry->d_type};
    }
    closedir(folder);
    if (reading->entry_count > 1)
        qsort(reading->entries, reading->entry_count, sizeof *reading->entries, by_name);
    return error;
}

static bool is_same_time(struct timespec a, struct timespec b)
{
    return a.tv_sec == b.tv_sec && a.tv_nsec == b.tv_nsec;
}

/* The time of change shows a write whose date was set back. But it also moves with each new hard
 * link, and conda makes those to a package's files for every environment that uses it. */
static bool has_version(int fd, const struct stat *version)
{
    struct stat now;
    return fstat(fd, &now) == 0 && unique_inode(now.st_dev, now.st_ino) == version->st_ino &&
           now.st_size == version->st_size && is_same_time(now.st_mtim, version->st_mtim) &&
           (is_same_time(now.st_ctim, version->st_ctim) || now.st_nlink != version->st_nlink);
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

/* The version is checked after the read, and so holds for these bytes. */
static int read_block(reading_t *reading)
{
    off_t offset = (off_t) reading->key.part * BLOCK_BYTES, size = reading->version.st_size;
    int fd = open(reading->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW);
    if (fd < 0)
        return errno == ENOENT || errno == ENOTDIR || errno == ELOOP ? ESTALE : errno;
    reading->data = bytes_create(offset < size ? (size_t) MIN(size - offset, BLOCK_BYTES) : 0);
    int error = fill(fd, reading->data, offset);
    error = has_version(fd, &reading->version) ? error : ESTALE;
    close(fd);
    return error;
}

static void read_item(void *data)
{
    reading_t *reading = data;
    call_note_path(reading->path);
    reading->error = reading->key.part == PART_STATUS    ? read_status(reading)
                     : reading->key.part == PART_LISTING ? read_listing(reading)
                                                         : read_block(reading);
}

static void reading_destroy(void *data)
{
    reading_t *reading = data;
    for (size_t i = 0; i < reading->entry_count; i++)
        free((char *) reading->entries[i].name);
    bytes_unref(reading->data);
    free(reading->entries);
    free(reading->path);
    free(reading);
}

/* On the loop */

static uint32_t add_node(reader_t *reader, uint32_t parent, const char *name)
{
    *APPEND(reader->nodes, reader->count) = (node_t){.name = xstrdup(name), .parent = parent};
    return (uint32_t) reader->count - 1;
}

static void on_read(void *owner, void *data)
{
    reader_t *reader = owner;
    reading_t *reading = data;
    item_key_t key = reading->key;
    if (reading->error) {
        reader->callback(reader->context, key, reading->error, (span_t){0});
        return;
    }
    if (key.part == PART_LISTING) {
        for (listed_t *entry = reading->entries; entry < reading->entries + reading->entry_count;
             entry++)
            entry->node = add_node(reader, key.node, entry->name);
        reading->data = listing_encode(reading->entries, reading->entry_count);
        reader->nodes[key.node].listing = bytes_ref(reading->data);
    } else if (key.part == PART_STATUS) {
        reader->nodes[key.node].status = bytes_ref(reading->data);
    }
    reader->callback(reader->context, key, 0, span_of(reading->data));
}

char *reader_path(const reader_t *reader, uint32_t node)
{
    char *path = xstrdup(reader->nodes[node].name);
    while (node >= reader->folder_count) {
        node = reader->nodes[node].parent;
        char *longer = xasprintf("%s/%s", reader->nodes[node].name, path);
        free(path);
        path = longer;
    }
    return path;
}

void reader_read(reader_t *reader, item_key_t key)
{
    static const call_type_t type = {
        .work = read_item, .done = on_read, .release = reading_destroy};
    const node_t *node = key.node < reader->count ? &reader->nodes[key.node] : NULL;
    node_status_t status = {0};
    if (!node || (key.part < PART_LISTING && !status_decode(span_of(node->status), &status))) {
        reader->callback(reader->context, key, EINVAL, (span_t){0});
        return;
    }
    bytes_t *kept = key.part == PART_STATUS    ? node->status
                    : key.part == PART_LISTING ? node->listing
                                               : NULL;
    if (kept) {
        reader->callback(reader->context, key, 0, span_of(kept));
        return;
    }
    reading_t *reading = NEW(reading_t);
    *reading =
        (reading_t){.key = key, .path = reader_path(reader, key.node), .version = status.stat};
    if (!file_calls_start(reader->calls, &type, reading, reader, &(problem_t){0}))
        reader->callback(reader->context, key, ENOMEM, (span_t){0});
}

reader_t *reader_create(const strv_t *folders, file_calls_t *calls, item_read_fn *callback,
                        void *context)
{
    reader_t *reader = NEW(reader_t);
    *reader = (reader_t){
        .folder_count = folders->count, .calls = calls, .callback = callback, .context = context};
    for (size_t i = 0; i < folders->count; i++)
        add_node(reader, 0, folders->items[i]);
    return reader;
}

void reader_destroy(reader_t *reader)
{
    for (node_t *node = reader->nodes; node < reader->nodes + reader->count; node++) {
        free(node->name);
        bytes_unref(node->status);
        bytes_unref(node->listing);
    }
    free(reader->nodes);
    free(reader);
}
