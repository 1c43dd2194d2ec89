/* The files that another process has mapped. Their paths prove nothing: the process may be in a
 * container, and a file may have been replaced since. So a file is known by its device and inode.
 */
#pragma once

#include <sys/types.h>

#include "opal/util/mem.h"

typedef struct {
    pid_t pid;
    uintptr_t start, end;
    char identity[48]; /* the device and the inode */
    char *path;
} mapping_t;

typedef struct {
    mapping_t *items;
    size_t count;
} mappings_t;

mappings_t mappings_read(pid_t pid);
void mappings_clear(mappings_t *mappings);
/* The one that starts at this address, or NULL. */
mapping_t *mappings_find(const mappings_t *mappings, uintptr_t start);

/* The very file that is mapped, or -1 if we have no way to it. */
int mapping_open(const mapping_t *mapping);
/* Its path from the process's own root. The text is the mapping's. */
const char *mapping_own_path(const mapping_t *mapping);

/* Opens a path as the process would, for reading. -1 if it cannot. */
int open_as_process(pid_t pid, const char *path);
