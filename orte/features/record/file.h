/* The files that --record and record_file name. */
#pragma once

#include <stdint.h>

#include "opal/util/problem.h"

/* A pipe, a device, or a descriptor of the process that was given the path. */
bool record_is_stream(const char *path);
/* Whole or not at all. With NULL for the text, it only checks that it could. */
bool record_write(const char *path, const char *text, uint32_t mask, problem_t *problem);
/* The same, but it makes the folders first. */
bool record_write_for_site(char *path, const char *text, uint32_t mask, problem_t *problem);
