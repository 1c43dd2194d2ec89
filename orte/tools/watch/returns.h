/* Sees whether calls in other threads ever return, by a hardware breakpoint at each return address.
 * That changes no code, and costs the thread nothing until it is hit. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* From now on, SIGTERM takes the breakpoints out before it ends this process. */
void returns_init(void);
/* False if this host allows no breakpoint there. */
bool returns_watch(pid_t thread, uintptr_t address);
bool returns_seen(void);
/* Takes all breakpoints out. returns_seen keeps its answer. */
void returns_stop(void);
