/* Spares Open MPI's ranks their search for fabrics that this host does not have. Merely loading the
 * PSM libraries takes 200 ms, and closing an OFI component that failed takes a second.
 *
 * Needed by: Open MPI 4.1 and 5.0, where they are built with PSM or OFI.
 * Test: core.shortcuts_keep_the_users_exclusions
 */
#pragma once

#include "orte/libraries/open_mpi.h"

/* Changes `env` only if the program is linked with an Open MPI whose parameter files can be found,
 * and then only by excluding components that would find no hardware. */
void shortcuts_apply(const open_mpi_settings_t *settings, strv_t *env);
