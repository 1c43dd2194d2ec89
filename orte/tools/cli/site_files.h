/* The parameter files of the Open MPI that a job will use, which its own launcher would read. */
#pragma once

#include "orte/job/request.h"

/* That is the one its first program is linked with, or else, unless that has another MPI, the one
 * whose ompi_info is on PATH. `request` may be NULL. The weakest file comes first. */
strv_t site_files_find(const request_t *request);
