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
 * block. A wrong yes costs only the shortcuts of shortcuts.h. */
bool command_enters_container(const strv_t *argv, const char *wdir, const strv_t *env);
