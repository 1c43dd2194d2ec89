/* While it looks for a hang, rollcall-watch may be a rank's tracer. A thread has only one tracer,
 * so whoever wants to be that ends the watch first. The watch then begins again. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#define WATCHER_NAME "rollcall-watch"

/* Asks the thread's tracer to leave, if that is a watcher, and returns whether it is. */
bool watchers_dismiss(pid_t thread);
