#include "orte/tools/watch/system_call.h"

#include <sys/syscall.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

#include "opal/sys/files.h"

enum { ARGUMENTS = 6 };

static double seconds_of(struct timespec time)
{
    return (double) time.tv_sec + (double) time.tv_nsec / 1e9;
}

static double read_seconds(pid_t thread, uintptr_t address)
{
    struct timespec time = {0};
    struct iovec theirs = {.iov_len = sizeof time};
    memcpy(&theirs.iov_base, &address, sizeof address);
    process_vm_readv(thread, &(struct iovec){.iov_base = &time, .iov_len = sizeof time}, 1, &theirs,
                     1, 0);
    return seconds_of(time);
}

static double time_left_on_clock(pid_t thread, const uintptr_t *arguments)
{
    struct timespec now = {0};
    if (arguments[1] & TIMER_ABSTIME)
        clock_gettime((clockid_t) arguments[0], &now);
    return read_seconds(thread, arguments[2]) - seconds_of(now);
}

static system_call_t classify(pid_t thread, long number, const uintptr_t *arguments)
{
    switch (number) {
    case SYS_write:
    case SYS_writev:
    case SYS_pwrite64:
    case SYS_pwritev:
    case SYS_pwritev2:
    case SYS_fsync:
    case SYS_fdatasync:
    case SYS_msync:
    case SYS_close:
        return (system_call_t){.kind = CALL_WRITES};
    case SYS_read:
        return (system_call_t){.kind =
                                   arguments[0] == STDIN_FILENO ? CALL_READS_STDIN : CALL_OTHER};
    case SYS_clock_nanosleep:
        return (system_call_t){.kind = CALL_SLEEPS,
                               .longest_left = time_left_on_clock(thread, arguments)};
    case SYS_nanosleep:
        return (system_call_t){.kind = CALL_SLEEPS,
                               .longest_left = read_seconds(thread, arguments[0])};
    case SYS_pselect6: /* with no descriptors, this is how Python slept before 3.11 */
        return arguments[0] == 0
                   ? (system_call_t){.kind = CALL_SLEEPS,
                                     .longest_left = read_seconds(thread, arguments[4])}
                   : (system_call_t){0};
#ifdef SYS_pause
    case SYS_pause:
        return (system_call_t){.kind = CALL_SLEEPS};
#endif
    default:
        return (system_call_t){0};
    }
}

/* The file has the call's number and its arguments, or else "running". */
system_call_t system_call_of(pid_t thread)
{
    char *text = proc_file_read(thread, "syscall", NULL), *at = text;
    long number = text ? strtol(text, &at, 10) : -1;
    bool is_blocked = at != text;
    uintptr_t arguments[ARGUMENTS] = {0};
    for (size_t i = 0; is_blocked && i < ARGUMENTS; i++)
        arguments[i] = strtoull(at, &at, 16);
    free(text);
    return is_blocked ? classify(thread, number, arguments) : (system_call_t){0};
}
