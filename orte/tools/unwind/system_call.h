/* The system call that a thread is blocked in. Looking does not disturb the thread. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

typedef struct {
    enum {
        CALL_OTHER, /* or none */
        CALL_WRITES,
        CALL_READS_STDIN,
        CALL_SLEEPS, /* no other thread or process is expected to end it */
    } kind;
    /* Stopping the thread would cut the call short, or fail it with EINTR, even in a program that
     * handles no signal. */
    bool is_fragile;
    double longest_left; /* in seconds, if the call has a time limit; otherwise 0 */
} system_call_t;

system_call_t system_call_of(pid_t thread);
