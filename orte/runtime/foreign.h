/* What the parameters of Open MPI's launchers mean to us. */
#pragma once

#include <stdbool.h>

/* Rewrites a setting in our spelling, if it has another. The results are valid until the next call.
 */
void foreign_translate(const char **name, const char **value);

/* A launcher's setting whose effect we have anyway, or that concerns nothing we do. */
bool foreign_is_needless(const char *name);

/* Open MPI has a mca_base_component_path too. This tells by the folders' files which is meant. */
bool foreign_is_open_mpis_path(const char *name, const char *value);

/* Whether a name belongs to one of a launcher's frameworks, or to one of an MPI library's. */
bool foreign_is_for_launcher(const char *name);
bool foreign_is_for_library(const char *name);
