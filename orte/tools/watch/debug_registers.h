/* Breakpoints that ptrace sets, on x86-64 only. The main thread stays the tracer while they are
 * set, and passes the threads' signals on. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

void debug_registers_init(void);
bool debug_registers_set(pid_t thread, uintptr_t address);
/* True also if such a thread has stopped or ended. */
bool debug_registers_were_hit(void);
void debug_registers_clear(void);
