/* file_server SOURCE MOUNTPOINT
 *
 * Stands in for a mount of NFS: a view of SOURCE that hangs while this process is stopped. As with
 * NFS, closing a file that is open for writing waits for the server too.
 */
#define FUSE_USE_VERSION 31
#include <errno.h>
#include <fcntl.h>
#include <fuse.h>
#include <unistd.h>

static int source;

static const char *inside(const char *path)
{
    return path[1] ? path + 1 : ".";
}

static int outcome(ssize_t result)
{
    return result < 0 ? -errno : (int) result;
}

static int get_attributes(const char *path, struct stat *status, struct fuse_file_info *file)
{
    return outcome(fstatat(source, inside(path), status, 0));
}

static int make_folder(const char *path, mode_t mode)
{
    return outcome(mkdirat(source, inside(path), mode));
}

static int create_file(const char *path, mode_t mode, struct fuse_file_info *file)
{
    int fd = openat(source, inside(path), file->flags, mode);
    file->fh = (uint64_t) fd;
    return fd < 0 ? -errno : 0;
}

static int open_file(const char *path, struct fuse_file_info *file)
{
    return create_file(path, 0, file);
}

static int read_file(const char *path, char *data, size_t size, off_t at,
                     struct fuse_file_info *file)
{
    return outcome(pread((int) file->fh, data, size, at));
}

static int write_file(const char *path, const char *data, size_t size, off_t at,
                      struct fuse_file_info *file)
{
    return outcome(pwrite((int) file->fh, data, size, at));
}

static int flush_file(const char *path, struct fuse_file_info *file)
{
    return 0;
}

static int close_file(const char *path, struct fuse_file_info *file)
{
    return close((int) file->fh);
}

int main(int argc, char **argv)
{
    static const struct fuse_operations operations = {.getattr = get_attributes,
                                                      .mkdir = make_folder,
                                                      .create = create_file,
                                                      .open = open_file,
                                                      .read = read_file,
                                                      .write = write_file,
                                                      .flush = flush_file,
                                                      .release = close_file};
    if (argc != 3 || (source = open(argv[1], O_RDONLY | O_DIRECTORY)) < 0)
        return 2;
    char *options[] = {argv[0], argv[2], "-o",
                       "default_permissions,entry_timeout=0,attr_timeout=0"};
    return fuse_main(4, options, &operations, NULL);
}
