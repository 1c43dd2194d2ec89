/* The system call that a thread is blocked in. Looking does not disturb the thread. */
#pragma once

#include <sys/types.h>

typedef struct {
    enum {
        CALL_OTHER, /* or none */
        CALL_WRITES,
        CALL_READS_STDIN,
        CALL_SLEEPS, /* no other thread or process is expected to end it */
    } kind;
    double longest_left; /* in seconds, of a sleep that has an end; otherwise 0 */
} system_call_t;

system_call_t system_call_of(pid_t thread);
