/* Each request needs one item after another: a look-up needs a listing and then a status, and a
 * read its blocks. `step` takes each item, and either replies or names the next. Nothing in the
 * folder ever changes, so the kernel may keep all that it is told. */
#define FUSE_USE_VERSION 31
#include "orte/features/cache/filesystem.h"

#include <dirent.h>
#include <errno.h>
#include <fuse_lowlevel.h>
#include <unistd.h>

#include "opal/sys/files.h"
#include "opal/util/containers.h"

#define FOR_EVER 1e9
#define KILL_CHECK_SECONDS 0.25
enum { FIRST_INODE = FUSE_ROOT_ID + 1, MOST_REQUESTS_IN_A_TURN = 32 };

typedef struct request request_t;
/* True if it wants the item that is now in `key`; false if it has replied. */
typedef bool step_fn(request_t *request, span_t item);

struct request {
    item_waiter_t waiter; /* first, so that on_arrived can cast its address */
    filesystem_t *filesystem;
    fuse_req_t handle;
    step_fn *step;
    item_key_t key;
    double began;
    char *name;      /* of a look-up */
    int mode;        /* of a question about access */
    uint64_t offset; /* these three are of a read, of a file or a folder */
    size_t size;
    packer_t gathered;
    request_t *prev, *next;
};

/* For saying what is stuck. */
typedef struct {
    uint32_t node;
    char *path;
    UT_hash_handle hh;
} named_t;

struct filesystem {
    loop_t *loop;
    item_store_t *store;
    uint32_t root;
    struct fuse_session *session;
    struct fuse_buf buffer;
    watch_t *readable, *kill_check;
    request_t *requests; /* the oldest first */
    named_t *names;
};

/* Paths */

static const char *path_of(const filesystem_t *filesystem, uint32_t node)
{
    named_t *named;
    HASH_FIND(hh, filesystem->names, &node, sizeof node, named);
    return named ? named->path : NULL;
}

/* Takes the path. */
static void add_path(filesystem_t *filesystem, uint32_t node, char *path)
{
    named_t *named = xmemdup(&(named_t){.node = node, .path = path}, sizeof *named);
    HASH_ADD(hh, filesystem->names, node, sizeof node, named);
}

static void named_destroy(named_t *named)
{
    free(named->path);
    free(named);
}

static const char *stuck_path(const filesystem_t *filesystem, double seconds)
{
    const request_t *oldest = filesystem->requests;
    return oldest && loop_now(filesystem->loop) - oldest->began >= seconds
               ? path_of(filesystem, oldest->key.node)
               : NULL;
}

/* A request's life */

static void retire(request_t *request)
{
    DL_DELETE(request->filesystem->requests, request);
    item_store_cancel(&request->waiter);
    bytes_unref(request->gathered.bytes);
    free(request->name);
    free(request);
}

static void fail(request_t *request, int error)
{
    fuse_reply_err(request->handle, error);
    retire(request);
}

static void proceed(request_t *request)
{
    filesystem_t *filesystem = request->filesystem;
    for (span_t item; item_store_get(filesystem->store, request->key, &item, &request->waiter);) {
        if (!request->step(request, item)) {
            retire(request);
            return;
        }
    }
    if (!timer_is_set(filesystem->kill_check))
        timer_set(filesystem->kill_check, KILL_CHECK_SECONDS);
}

static void on_arrived(item_waiter_t *waiter, int error, span_t item)
{
    request_t *request = (request_t *) waiter;
    if (error)
        fail(request, error);
    else if (request->step(request, item))
        proceed(request);
    else
        retire(request);
}

static void begin(fuse_req_t handle, fuse_ino_t inode, uint32_t part, request_t details)
{
    filesystem_t *filesystem = fuse_req_userdata(handle);
    request_t *request = xmemdup(&details, sizeof details);
    request->waiter.arrived = on_arrived;
    request->filesystem = filesystem;
    request->handle = handle;
    request->key = (item_key_t){.node = inode == FUSE_ROOT_ID ? filesystem->root
                                                              : (uint32_t) (inode - FIRST_INODE),
                                .part = part};
    request->began = loop_now(filesystem->loop);
    DL_APPEND(filesystem->requests, request);
    proceed(request);
}

/* A process cannot die until its request is answered. The kernel's notice of an interrupt is no
 * help, as it comes once and for any signal, and programs do not expect EINTR from a file. */
static void release_killed(void *context)
{
    filesystem_t *filesystem = context;
    request_t *request, *next;
    DL_FOREACH_SAFE (filesystem->requests, request, next)
        if (fuse_req_interrupted(request->handle) &&
            proc_status_read(fuse_req_ctx(request->handle)->pid).is_killed)
            fail(request, EINTR);
    if (filesystem->requests)
        timer_set(filesystem->kill_check, KILL_CHECK_SECONDS);
}

/* The steps */

static bool refuse_request(const request_t *request, int error)
{
    fuse_reply_err(request->handle, error);
    return false;
}

static bool reply_with_entry(request_t *request, span_t item)
{
    node_status_t status;
    if (!status_decode(item, &status))
        return refuse_request(request, EIO);
    fuse_reply_entry(request->handle,
                     &(struct fuse_entry_param){.ino = (fuse_ino_t) request->key.node + FIRST_INODE,
                                                .attr = status.stat,
                                                .attr_timeout = FOR_EVER,
                                                .entry_timeout = FOR_EVER});
    return false;
}

/* An entry without an inode has the kernel remember that the name is missing. */
static bool find_name(request_t *request, span_t listing)
{
    filesystem_t *filesystem = request->filesystem;
    listed_t entry;
    if (!listing_find(listing, request->name, &entry)) {
        fuse_reply_entry(request->handle, &(struct fuse_entry_param){.entry_timeout = FOR_EVER});
        return false;
    }
    if (!path_of(filesystem, entry.node))
        add_path(filesystem, entry.node,
                 xasprintf("%s/%s", path_of(filesystem, request->key.node), entry.name));
    request->key = (item_key_t){.node = entry.node, .part = PART_STATUS};
    request->step = reply_with_entry;
    return true;
}

static bool reply_with_attributes(request_t *request, span_t item)
{
    node_status_t status;
    if (!status_decode(item, &status))
        return refuse_request(request, EIO);
    fuse_reply_attr(request->handle, &status.stat, FOR_EVER);
    return false;
}

static bool reply_with_target(request_t *request, span_t item)
{
    node_status_t status;
    if (!status_decode(item, &status))
        return refuse_request(request, EIO);
    fuse_reply_readlink(request->handle, status.target);
    return false;
}

/* In a user namespace the kernel cannot judge this, as it does not know the files' owners. */
static int check_access(span_t item, int mode)
{
    node_status_t status;
    if (!status_decode(item, &status))
        return EIO;
    bool may_execute = status.stat.st_mode & (S_IXUSR | S_IXGRP | S_IXOTH);
    return mode & W_OK                                                             ? EROFS
           : (mode & R_OK && !status.is_readable) || (mode & X_OK && !may_execute) ? EACCES
                                                                                   : 0;
}

static bool reply_with_access(request_t *request, span_t item)
{
    fuse_reply_err(request->handle, check_access(item, request->mode));
    return false;
}

static bool reply_with_open_file(request_t *request, span_t item)
{
    int error = check_access(item, R_OK);
    if (error)
        return refuse_request(request, error);
    fuse_reply_open(request->handle, &(struct fuse_file_info){.keep_cache = true});
    return false;
}

/* A block that is not full is the file's last. */
static bool gather_block(request_t *request, span_t block)
{
    size_t skipped = MIN(request->offset % BLOCK_BYTES, block.size),
           taken = MIN(block.size - skipped, request->size);
    const uint8_t *data = taken ? block.data + skipped : NULL;
    bool is_last = taken == request->size || block.size < BLOCK_BYTES;
    if (is_last && !request->gathered.bytes) {
        fuse_reply_buf(request->handle, (const char *) data, taken);
        return false;
    }
    pack_raw(&request->gathered, data, taken);
    request->offset += taken;
    request->size -= taken;
    request->key.part++;
    if (is_last)
        fuse_reply_buf(request->handle, (const char *) request->gathered.bytes->data,
                       request->gathered.bytes->size);
    return !is_last;
}

static bool reply_with_names(request_t *request, span_t listing)
{
    char *names = xmalloc(request->size);
    size_t used = 0;
    listed_t entry;
    for (uint64_t index = request->offset; listing_get(listing, index, &entry); index++) {
        size_t room = request->size - used,
               size = fuse_add_direntry(
                   request->handle, names + used, room, entry.name,
                   &(struct stat){.st_ino = entry.inode, .st_mode = DTTOIF(entry.type)},
                   (off_t) index + 1);
        if (size > room)
            break;
        used += size;
    }
    fuse_reply_buf(request->handle, names, used);
    free(names);
    return false;
}

/* What libfuse calls */

static void on_lookup(fuse_req_t handle, fuse_ino_t folder, const char *name)
{
    begin(handle, folder, PART_LISTING, (request_t){.step = find_name, .name = xstrdup(name)});
}

static void on_getattr(fuse_req_t handle, fuse_ino_t inode, struct fuse_file_info *file)
{
    begin(handle, inode, PART_STATUS, (request_t){.step = reply_with_attributes});
}

static void on_readlink(fuse_req_t handle, fuse_ino_t inode)
{
    begin(handle, inode, PART_STATUS, (request_t){.step = reply_with_target});
}

static void on_access(fuse_req_t handle, fuse_ino_t inode, int mode)
{
    begin(handle, inode, PART_STATUS, (request_t){.step = reply_with_access, .mode = mode});
}

static void on_open(fuse_req_t handle, fuse_ino_t inode, struct fuse_file_info *file)
{
    begin(handle, inode, PART_STATUS, (request_t){.step = reply_with_open_file});
}

static void on_read(fuse_req_t handle, fuse_ino_t inode, size_t size, off_t offset,
                    struct fuse_file_info *file)
{
    begin(handle, inode, (uint32_t) (offset / BLOCK_BYTES),
          (request_t){.step = gather_block, .offset = (uint64_t) offset, .size = size});
}

static void on_readdir(fuse_req_t handle, fuse_ino_t inode, size_t size, off_t offset,
                       struct fuse_file_info *file)
{
    begin(handle, inode, PART_LISTING,
          (request_t){.step = reply_with_names, .offset = (uint64_t) offset, .size = size});
}

/* With the first, the kernel would ask for a file's status again after each read. With the second,
 * nothing would show that a process in a direct read has been killed. */
static void on_init(void *context, struct fuse_conn_info *connection)
{
    connection->want &= ~(unsigned) (FUSE_CAP_AUTO_INVAL_DATA | FUSE_CAP_ASYNC_DIO);
}

/* The mount */

static void on_readable(void *context)
{
    filesystem_t *filesystem = context;
    for (int i = 0; i < MOST_REQUESTS_IN_A_TURN; i++) {
        int size = fuse_session_receive_buf(filesystem->session, &filesystem->buffer);
        if (size <= 0) {
            watch_enable(filesystem->readable, size == -EAGAIN || size == -EINTR);
            return;
        }
        fuse_session_process_buf(filesystem->session, &filesystem->buffer);
    }
}

static struct fuse_session *open_session(filesystem_t *filesystem, int device)
{
    static const struct fuse_lowlevel_ops operations = {.init = on_init,
                                                        .lookup = on_lookup,
                                                        .getattr = on_getattr,
                                                        .readlink = on_readlink,
                                                        .access = on_access,
                                                        .open = on_open,
                                                        .read = on_read,
                                                        .readdir = on_readdir};
    struct fuse_args arguments = FUSE_ARGS_INIT(1, (char *[]){"rollcall"});
    struct fuse_session *session =
        fuse_session_new(&arguments, &operations, sizeof operations, filesystem);
    fuse_opt_free_args(&arguments);
    char *mounted = xasprintf("/dev/fd/%d", device);
    if (session && fuse_session_mount(session, mounted) != 0) {
        fuse_session_destroy(session);
        session = NULL;
    }
    free(mounted);
    return session;
}

static filesystem_t *create(loop_t *loop, item_store_t *store, const char *folder, uint32_t node,
                            int device)
{
    filesystem_t *filesystem =
        xmemdup(&(filesystem_t){.loop = loop, .store = store, .root = node}, sizeof *filesystem);
    if (!(filesystem->session = open_session(filesystem, device))) {
        close(device);
        free(filesystem);
        return NULL;
    }
    filesystem->readable = watch_fd(loop, device, EV_READ, on_readable, filesystem);
    filesystem->kill_check = watch_timer(loop, release_killed, filesystem);
    add_path(filesystem, node, xstrdup(folder));
    return filesystem;
}

static void destroy(filesystem_t *filesystem)
{
    request_t *request, *next;
    DL_FOREACH_SAFE (filesystem->requests, request, next)
        fail(request, EIO);
    watch_destroy(filesystem->readable);
    watch_destroy(filesystem->kill_check);
    fuse_session_destroy(filesystem->session);
    HASH_DESTROY(filesystem->names, named_destroy);
    free(filesystem->buffer.mem);
    free(filesystem);
}

const filesystem_module_t rollcall_filesystem_module = {
    .create = create, .destroy = destroy, .stuck_path = stuck_path};
