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

typedef void hydra_variable_fn(void *context, const char *variable, const char *param,
                               const char *value);
/* Those that are set and stand for a parameter, the weakest first. It warns of the others. */
void foreign_read_hydra_variables(hydra_variable_fn *take, void *context);
/* Whether it is one of Intel MPI's that are read with those. */
bool foreign_knows_variable(const char *entry);
/* Whether the user has set any of Hydra's own. A scheduler sets some in every job. */
bool foreign_is_set_for_hydra(bool under_scheduler);
