/* sharedfs SOURCE MOUNTPOINT COUNTER [MICROSECONDS]
 *
 * Stands in for one host's mount of a cluster file system: a read-only view of SOURCE that appends
 * a byte to COUNTER for every request that would reach the file server. Its kernel caches names,
 * attributes and data, as a real client's does. Stop its process to make the mount hang. With
 * MICROSECONDS, each request takes that long, and all mounts that share COUNTER take turns.
 */
#define FUSE_USE_VERSION 31
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fuse.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

static int source, counter;
static unsigned delay;

static void count_request(void)
{
    if (write(counter, ".", 1) != 1) {
        abort();
    }
    if (delay) {
        flock(counter, LOCK_EX);
        usleep(delay);
        flock(counter, LOCK_UN);
    }
}

static const char *requested(const char *path)
{
    count_request();
    return path[1] ? path + 1 : ".";
}

static int get_attributes(const char *path, struct stat *status, struct fuse_file_info *file)
{
    return fstatat(source, requested(path), status, AT_SYMLINK_NOFOLLOW) ? -errno : 0;
}

static int read_link(const char *path, char *target, size_t size)
{
    ssize_t length = readlinkat(source, requested(path), target, size - 1);
    if (length < 0) {
        return -errno;
    }
    target[length] = '\0';
    return 0;
}

static int list(const char *path, void *buffer, fuse_fill_dir_t fill, off_t offset,
                struct fuse_file_info *file, enum fuse_readdir_flags flags)
{
    DIR *folder = fdopendir(openat(source, requested(path), O_RDONLY | O_DIRECTORY));
    if (!folder) {
        return -errno;
    }
    for (struct dirent *entry; (entry = readdir(folder));) {
        fill(buffer, entry->d_name, NULL, 0, 0);
    }
    return closedir(folder);
}

static int open_file(const char *path, struct fuse_file_info *file)
{
    int descriptor = openat(source, requested(path), O_RDONLY);
    file->fh = descriptor;
    return descriptor < 0 ? -errno : 0;
}

static int read_file(const char *path, char *data, size_t size, off_t offset,
                     struct fuse_file_info *file)
{
    count_request();
    ssize_t length = pread((int) file->fh, data, size, offset);
    return length < 0 ? -errno : (int) length;
}

static int close_file(const char *path, struct fuse_file_info *file)
{
    return close((int) file->fh);
}

int main(int argc, char **argv)
{
    static const struct fuse_operations operations = {.getattr = get_attributes,
                                                      .readlink = read_link,
                                                      .readdir = list,
                                                      .open = open_file,
                                                      .read = read_file,
                                                      .release = close_file};
    if (argc != 4 && argc != 5) {
        fprintf(stderr, "usage: sharedfs SOURCE MOUNTPOINT COUNTER [MICROSECONDS]\n");
        return 2;
    }
    delay = argc == 5 ? (unsigned) atoi(argv[4]) : 0;
    source = open(argv[1], O_RDONLY | O_DIRECTORY);
    counter = open(argv[3], O_WRONLY | O_CREAT | O_APPEND, 0644);
    if (source < 0 || counter < 0) {
        perror("sharedfs");
        return 1;
    }
    char *options[] = {
        argv[0], argv[2], "-o",
        "ro,allow_other,kernel_cache,entry_timeout=60,attr_timeout=60,negative_timeout=60", "-s"};
    return fuse_main(delay ? 5 : 4, options, &operations, NULL);
}
