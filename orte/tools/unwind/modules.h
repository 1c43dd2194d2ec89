/* Gives libdw a process's program and libraries, and their separate debug files. Left to itself,
 * libdw takes whatever is at the same paths here. */
#pragma once

#include <elfutils/libdwfl.h>

#include "orte/tools/unwind/mappings.h"

typedef struct {
    Dwfl *dwfl;
    mappings_t mappings;
} modules_t;

/* Returns 0, an errno, or -1 for an error of libdw's. `modules` is to be cleared in any case. */
int modules_report(modules_t *modules, pid_t pid);
/* Accepts one that is zero. */
void modules_clear(modules_t *modules);

/* NULL for a module that is no file, as the vDSO is not. */
const mapping_t *module_mapping(Dwfl_Module *module);
