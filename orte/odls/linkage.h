/* What the dynamic linker would load for a program, worked out without running either. */
#pragma once

#include "opal/util/wire.h"

#define OPEN_MPI_SONAME "libmpi.so.40"

/* Zero is that of a script, or of anything else that cannot be read. */
typedef struct {
    char *folder; /* the program's */
    bytes_t *entries, *strings;
} linkage_t;

linkage_t linkage_read(const char *program, const char *wdir, const strv_t *env);
void linkage_clear(linkage_t *linkage);

/* Whether the program itself needs the library. */
bool linkage_needs(const linkage_t *linkage, const char *soname);

/* The real path of such a library, if there is no doubt about which file it is; otherwise NULL.
 * The caller frees it. */
char *linkage_find(const linkage_t *linkage, const char *soname, const char *wdir,
                   const strv_t *env);
