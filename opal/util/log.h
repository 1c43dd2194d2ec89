/* The runtime's own words to the user. They go to stderr until a sink is set. Loop thread only. */
#pragma once

#include "opal/util/mem.h"

typedef void log_sink_fn(void *context, const char *line);

void log_set_program(const char *name);
const char *log_program(void);
void log_set_sink(log_sink_fn *sink, void *context);
void log_set_verbose(bool verbose);
bool log_is_verbose(void);

void log_notice(const char *format, ...) PRINTF_LIKE(1);

/* Shown only with -v. */
#define log_verbose(...) (log_is_verbose() ? log_notice(__VA_ARGS__) : (void) 0)
