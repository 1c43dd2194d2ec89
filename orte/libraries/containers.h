/* A program in a container loads the image's libraries, which read the image's parameter files. The
 * host's files of the same names then say nothing about it, and a variable that we derived from
 * them would override the image's settings.
 *
 * Needed by: Open MPI 4.1 and 5.0, which have the same soname.
 * Test: containers.the_images_settings_hold
 */
#pragma once

#include "opal/util/strv.h"

/* Whether a container runtime is named in the command, or in the script that it starts with. It may
 * block. A wrong yes costs only time and memory. */
bool command_enters_container(const strv_t *argv, const char *wdir, const strv_t *env);

/* A container may have its own /tmp, and so lack the files of the shared store. A client of libpmix
 * 4.2's store then asks its server instead, but one of libpmix 5.0's fails in PMIx_Init. So this
 * takes the latter store out of a rank's variables.
 * Test: containers.open_mpi_5_under_bubblewrap, with libpmix 5 as the server */
void container_avoid_fragile_store(strv_t *env);
