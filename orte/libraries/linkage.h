/* What the dynamic linker would load for a program, worked out without running either. A library's
 * soname tells which MPI a program uses. These functions read the user's files, so they may block.
 *
 * Versions: libmpi.so.40 is Open MPI 4.1 and 5.0. libmpi.so.12 and libmpich.so.12 are MPICH 4 and
 * 5, and Intel MPI, which has MPICH's binary interface.
 * Tests: libraries.last_words_reach_the_log, libraries.keys_of_every_rank
 */
#pragma once

#include "opal/util/wire.h"

#define PMIX_SONAME "libpmix.so.2"
#define OPEN_MPI_SONAME "libmpi.so.40"

/* Zero is that of a script, or of anything else that cannot be read. */
typedef struct {
    char *folder; /* the program's */
    bytes_t *entries, *strings;
} linkage_t;

void linkage_clear(linkage_t *linkage);

/* The real path of the file that a shell would take for this name, or NULL. Caller frees. */
char *linkage_find_program(const char *name, const char *wdir, const strv_t *env);
/* The path is absolute. */
linkage_t linkage_of_file(const char *path);
/* Whether it needs any MPI library, or one of its own libraries does. */
bool linkage_reaches_mpi(const linkage_t *linkage, const char *wdir, const strv_t *env);

/* That of the first word of a command that names a program linked with MPI or PMIx, since wrappers
 * such as env and numactl come before it. Failing that, of the command itself. */
linkage_t linkage_of_command(const strv_t *argv, const char *wdir, const strv_t *env);
bool linkage_has_pmix(const linkage_t *linkage);
bool linkage_has_mpich(const linkage_t *linkage);
/* Either of those two. */
bool linkage_has_pmi_client(const linkage_t *linkage);
/* Whether it is known never to use PMIx. `argc` counts its command's words. */
bool linkage_lacks_pmix(const linkage_t *linkage, size_t argc);

/* Whether it imports or exports a symbol whose name has this text in it. */
bool linkage_mentions(const linkage_t *linkage, const char *text);
/* The same, for a name that ends with the text, as PMPI_Init does with MPI_Init. */
bool linkage_has_symbol(const linkage_t *linkage, const char *ending);

/* Takes the real path of a libpmix, or NULL. */
bool linkage_is_pmix_4_2_2(const char *path);

/* The real path of such a library, if there is no doubt about which file it is; otherwise NULL.
 * The caller frees it. */
char *linkage_find(const linkage_t *linkage, const char *soname, const char *wdir,
                   const strv_t *env);
/* The same, for a program that has no search path of its own. */
char *linkage_find_library(const char *soname, const char *library_path);
