#include "orte/tools/mpirun/input.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "opal/sys/files.h"
#include "opal/util/text.h"
#include "orte/iof/iof.h"

enum { MOST_COPIED_BYTES = 1 << 30 };

/* Not /tmp, which is often memory. */
static const char *copy_folder(void)
{
    const char *own = getenv("TMPDIR");
    return own && *own ? own : access("/var/tmp", W_OK) == 0 ? "/var/tmp" : "/tmp";
}

static bool open_copy(input_t *input)
{
    char *path = xasprintf("%s/rollcall-input.XXXXXX", copy_folder());
    input->copy = mkostemp(path, O_CLOEXEC);
    bool ok = input->copy >= 0 && unlink(path) == 0;
    free(path);
    return ok;
}

/* Passing the limit on a file's size would raise a signal. */
static bool append_to_copy(input_t *input, const bytes_t *chunk)
{
    struct rlimit limit;
    getrlimit(RLIMIT_FSIZE, &limit);
    uint64_t most = MIN(limit.rlim_cur, MOST_COPIED_BYTES);
    if (input->copied + chunk->size > most)
        return refuse(&input->why, "it is longer than the %ju bytes that are kept",
                      (uintmax_t) most);
    if ((input->copied == 0 && !open_copy(input)) ||
        !write_fully(input->copy, chunk->data, chunk->size))
        return refuse(&input->why, "no copy could be kept in %s: %s", copy_folder(),
                      strerror(errno));
    input->copied += chunk->size;
    return true;
}

static bytes_t *cut_to(bytes_t *chunk, ssize_t size)
{
    int error = errno;
    chunk->size = (size_t) MAX(size, 0);
    if (size >= 0)
        return chunk;
    bytes_unref(chunk);
    errno = error;
    return NULL;
}

static bytes_t *read_at(int fd, uint64_t position)
{
    bytes_t *chunk = bytes_create(INPUT_CHUNK_BYTES);
    return cut_to(chunk, pread(fd, chunk->data, chunk->size, (off_t) position));
}

static bytes_t *read_more(input_t *input)
{
    bytes_t *chunk = bytes_create(INPUT_CHUNK_BYTES);
    chunk = cut_to(chunk, input->has_ended ? 0 : read(STDIN_FILENO, chunk->data, chunk->size));
    if (chunk && chunk->size == 0)
        input->has_ended = true;
    else if (chunk && input->may_repeat && !input->uncopied && !append_to_copy(input, chunk))
        input->uncopied = bytes_ref(chunk);
    return chunk;
}

bool input_is_at_hand(const input_t *input, uint64_t offset)
{
    return offset < input->copied || (input->uncopied && offset == input->copied) ||
           input->has_ended;
}

bytes_t *input_read(input_t *input, uint64_t offset)
{
    if (!input->has_begun)
        input->start = input->may_repeat ? lseek(STDIN_FILENO, 0, SEEK_CUR) : -1;
    input->has_begun = true;
    if (input->start >= 0)
        return read_at(STDIN_FILENO, (uint64_t) input->start + offset);
    if (offset < input->copied) {
        bytes_t *chunk = read_at(input->copy, offset);
        if (chunk) /* a write that failed may have added a part */
            chunk->size = MIN(chunk->size, input->copied - offset);
        return chunk;
    }
    return input->uncopied && offset == input->copied ? bytes_ref(input->uncopied)
                                                      : read_more(input);
}

const char *input_loss(const input_t *input, uint64_t offset)
{
    return input->uncopied && offset >= input->copied ? input->why.text : NULL;
}
