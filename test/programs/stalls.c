/* For /etc/ld.so.preload: threads now and then stall beside a call that others can see, as on a
 * machine whose processors are shared. Races that otherwise show once in thousands of runs then
 * show often. test/stalls sets it up. */
#define _GNU_SOURCE 1
#include <dlfcn.h>
#include <errno.h>
#include <stdint.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

#ifndef LONGEST_MS
#define LONGEST_MS 80
#endif
#ifndef ONE_IN
#define ONE_IN 3
#endif

/* The clock is the source of chance, as a generator's state would be copied by fork. */
static uint32_t draw(uint32_t limit)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint32_t) ((uint64_t) now.tv_nsec * UINT64_C(0x9e3779b97f4a7c15) >> 33) % limit;
}

/* A thread stalls less often the more calls it has made, so that bulk transfers still end. */
static void maybe_stall(void)
{
    static __attribute__((tls_model("initial-exec"))) _Thread_local uint32_t calls;
    if (draw(ONE_IN + calls++ / 4) != 0)
        return;
    int error = errno;
    uint32_t milliseconds = LONGEST_MS >> draw(5);
    struct timespec left = {.tv_sec = milliseconds / 1000,
                            .tv_nsec = milliseconds % 1000 * 1000000L};
    while (syscall(SYS_nanosleep, &left, &left) != 0)
        continue;
    errno = error;
}

#define STALL_AROUND(type, name, parameters, ...)                                                  \
    type name parameters;                                                                          \
    type name parameters                                                                           \
    {                                                                                              \
        static __typeof__(name) *real;                                                             \
        if (!real)                                                                                 \
            real = (__typeof__(name) *) dlsym(RTLD_NEXT, #name);                                   \
        maybe_stall();                                                                             \
        type result = real(__VA_ARGS__);                                                           \
        maybe_stall();                                                                             \
        return result;                                                                             \
    }

STALL_AROUND(ssize_t, write, (int fd, const void *data, size_t size), fd, data, size)
STALL_AROUND(ssize_t, writev, (int fd, const struct iovec *parts, int count), fd, parts, count)
STALL_AROUND(ssize_t, send, (int fd, const void *data, size_t size, int flags), fd, data, size,
             flags)
STALL_AROUND(ssize_t, sendmsg, (int fd, const struct msghdr *message, int flags), fd, message,
             flags)
STALL_AROUND(int, connect, (int fd, __CONST_SOCKADDR_ARG to, socklen_t size), fd, to, size)
STALL_AROUND(int, kill, (pid_t pid, int number), pid, number)
STALL_AROUND(int, execve, (const char *path, char *const argv[], char *const envp[]), path, argv,
             envp)
STALL_AROUND(int, unlink, (const char *path), path)
STALL_AROUND(pid_t, waitpid, (pid_t pid, int *status, int options), pid, status, options)
STALL_AROUND(pid_t, fork, (void) )

__attribute__((constructor, destructor)) static void stall_at_start_and_exit(void)
{
    maybe_stall();
}

/* ASan otherwise refuses to run after a preloaded library. */
const char *__asan_default_options(void);
const char *__asan_default_options(void)
{
    return "verify_asan_link_order=0";
}
