/* What a rank's Open MPI will read from its parameter files. A variable replaces a value there, so
 * ours are set only where the files are silent. Reading them may block.
 *
 * Needed by: Open MPI 4.1 and 5.0.
 * Test: libraries.files_beat_our_defaults
 */
#pragma once

#include "opal/util/strv.h"

#define OPEN_MPI_SITE_FILE "openmpi-mca-params.conf"
#define OPEN_MPI_OVERRIDE_FILE "openmpi-mca-params-override.conf"

typedef struct {
    strv_t values;     /* as OMPI_MCA_ variables, with the whole environment on top */
    strv_t overridden; /* those of them that the override file has */
    strv_t doubtful;   /* those with quotes or a comment, which Open MPI may read otherwise */
    bool is_complete;  /* the site's file was found, and every line was understood */
} open_mpi_settings_t;

/* `library` is the path of its libmpi, or NULL if that is not known. */
open_mpi_settings_t open_mpi_read_settings(const char *library, const strv_t *env);
/* Where the site's files are. Caller frees. */
char *open_mpi_site_folder(const char *library, const strv_t *env);

void open_mpi_settings_clear(open_mpi_settings_t *settings);

/* Sets a variable unless the settings have it. */
void open_mpi_default(const open_mpi_settings_t *settings, strv_t *env, const char *name,
                      const char *value);

bool open_mpi_has_ulfm(const char *library);
