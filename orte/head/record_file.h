/* The file that --record names. */
#pragma once

#include <stdint.h>

#include "opal/util/problem.h"

/* A pipe, a device, or a descriptor of the process that was given the path. */
bool record_is_stream(const char *path);
/* Whole or not at all. With NULL for the text, it only checks that it could. */
bool record_write(const char *path, const char *text, uint32_t mask, problem_t *problem);
