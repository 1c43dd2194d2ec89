/* A failure on its way to the user: worded once, at its cause, with the exit status it earns. */
#pragma once

#include "opal/util/mem.h"

enum {
    STATUS_UNFINISHED = 1,
    STATUS_REFUSED = 2,
    STATUS_TIMEOUT = 124,
    STATUS_RUNTIME = 125,
    STATUS_NOT_EXECUTABLE = 126,
    STATUS_NOT_FOUND = 127,
    STATUS_SIGNAL_BASE = 128,
};

typedef struct {
    int status;
    char text[2048];
} problem_t;

/* Both return false, so that a function can end with `return refuse(...)`. */
#define fail_with(problem, status, ...) (problem_set(problem, status, __VA_ARGS__), false)
#define refuse(problem, ...) fail_with(problem, STATUS_REFUSED, __VA_ARGS__)

/* The arguments may include problem->text, to add context to an earlier message. */
void problem_set(problem_t *problem, int status, const char *format, ...) PRINTF_LIKE(3);

/* Prints the problem on stderr and returns its status. */
int problem_report(const problem_t *problem);
