/* A Python program's own frames, which py-spy reads if it is on the rank's PATH or on ours. */
#pragma once

#include <sys/types.h>

#include "opal/util/json.h"

typedef struct {
    pid_t pid;
    bool has_asked; /* py-spy runs at most once, and only for a stack that has the interpreter */
    json_t *threads;
} python_t;

/* Puts the frames of one of the process's threads in place of the interpreter's. Any other stack is
 * left as it is. */
void python_replace_frames(python_t *python, pid_t thread, strv_t *frames);
void python_clear(python_t *python);
