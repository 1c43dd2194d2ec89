/* Spares Open MPI's ranks their search for fabrics that this host does not have. */
#pragma once

#include "orte/libraries/open_mpi.h"

/* Changes `env` only if the program is linked with an Open MPI whose parameter files can be found,
 * and then only by excluding components that would find no hardware. */
void shortcuts_apply(const open_mpi_settings_t *settings, strv_t *env);
