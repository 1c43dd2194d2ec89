#include "orte/tools/unwind/system_call.h"

#include <linux/futex.h>
#include <poll.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

#include "opal/sys/files.h"

enum { ARGUMENTS = 6 };

/* Leaves `value` alone for an address that cannot be read, such as NULL. */
static void read_memory(pid_t thread, uintptr_t address, void *value, size_t size)
{
    struct iovec theirs = {.iov_len = size};
    memcpy(&theirs.iov_base, &address, sizeof address);
    process_vm_readv(thread, &(struct iovec){.iov_base = value, .iov_len = size}, 1, &theirs, 1, 0);
}

static double seconds_of(struct timespec time)
{
    return (double) time.tv_sec + (double) time.tv_nsec / 1e9;
}

static double read_duration(pid_t thread, uintptr_t address)
{
    struct timespec time = {0};
    read_memory(thread, address, &time, sizeof time);
    return seconds_of(time);
}

static double read_deadline(pid_t thread, uintptr_t address, clockid_t clock)
{
    struct timespec now = {0};
    clock_gettime(clock, &now);
    return MAX(read_duration(thread, address) - seconds_of(now), 0);
}

static double from_milliseconds(uintptr_t argument)
{
    return MAX((int) argument, 0) / 1000.0;
}

static system_call_t classify_poll(pid_t thread, const uintptr_t *arguments, double seconds)
{
    struct pollfd first = {.fd = -1};
    if (arguments[1] > 0)
        read_memory(thread, arguments[0], &first, sizeof first);
    return (system_call_t){.kind = first.fd == STDIN_FILENO ? CALL_READS_STDIN : CALL_OTHER,
                           .longest_left = seconds};
}

/* With no descriptors, this is how Python slept before 3.11. */
static system_call_t classify_select(pid_t thread, const uintptr_t *arguments)
{
    return (system_call_t){.kind = arguments[0] == 0                  ? CALL_SLEEPS
                                   : arguments[0] == STDIN_FILENO + 1 ? CALL_READS_STDIN
                                                                      : CALL_OTHER,
                           .longest_left = read_duration(thread, arguments[4])};
}

static double time_left_on_futex(pid_t thread, const uintptr_t *arguments)
{
    int operation = (int) arguments[1];
    if ((operation & FUTEX_CMD_MASK) == FUTEX_WAIT)
        return read_duration(thread, arguments[3]);
    return read_deadline(thread, arguments[3],
                         operation & FUTEX_CLOCK_REALTIME ? CLOCK_REALTIME : CLOCK_MONOTONIC);
}

static bool waits_for_write(long number)
{
    switch (number) {
    case SYS_write:
    case SYS_writev:
    case SYS_pwrite64:
    case SYS_pwritev:
    case SYS_pwritev2:
    case SYS_sendto:
    case SYS_sendmsg:
    case SYS_sendmmsg:
    case SYS_sendfile:
    case SYS_splice:
    case SYS_vmsplice:
    case SYS_copy_file_range:
    case SYS_fsync:
    case SYS_fdatasync:
    case SYS_sync:
    case SYS_syncfs:
    case SYS_sync_file_range:
    case SYS_msync:
    case SYS_close:
        return true;
    default:
        return false;
    }
}

/* Any wait on a socket is fragile if the socket has a timeout, which cannot be seen from here. */
static system_call_t classify(pid_t thread, long number, const uintptr_t *arguments)
{
    if (waits_for_write(number))
        return (system_call_t){.kind = CALL_WRITES, .is_fragile = true};
    switch (number) {
    case SYS_recvfrom:
    case SYS_recvmsg:
    case SYS_recvmmsg:
    case SYS_accept:
    case SYS_accept4:
    case SYS_connect:
    case SYS_semop:
    case SYS_semtimedop:
    case SYS_rt_sigtimedwait:
    case SYS_io_getevents:
        return (system_call_t){.is_fragile = true};
#ifdef SYS_epoll_wait
    case SYS_epoll_wait:
#endif
    case SYS_epoll_pwait:
        return (system_call_t){.is_fragile = true, .longest_left = from_milliseconds(arguments[3])};
#ifdef SYS_poll
    case SYS_poll:
        return classify_poll(thread, arguments, from_milliseconds(arguments[2]));
    case SYS_pause:
        return (system_call_t){.kind = CALL_SLEEPS};
#endif
    case SYS_ppoll:
        return classify_poll(thread, arguments, read_duration(thread, arguments[2]));
    case SYS_pselect6:
        return classify_select(thread, arguments);
    case SYS_futex:
        return (system_call_t){.longest_left = time_left_on_futex(thread, arguments)};
    case SYS_read:
        return (system_call_t){.kind =
                                   arguments[0] == STDIN_FILENO ? CALL_READS_STDIN : CALL_OTHER};
    case SYS_clock_nanosleep:
        return (system_call_t){
            .kind = CALL_SLEEPS,
            .longest_left = arguments[1] & TIMER_ABSTIME
                                ? read_deadline(thread, arguments[2], (clockid_t) arguments[0])
                                : read_duration(thread, arguments[2])};
    case SYS_nanosleep:
        return (system_call_t){.kind = CALL_SLEEPS,
                               .longest_left = read_duration(thread, arguments[0])};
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
