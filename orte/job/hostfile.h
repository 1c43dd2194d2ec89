/* Host files and rank files, as people write them. The _parse forms take the text, and change it.
 */
#pragma once

#include "orte/job/spec.h"

/* Adds a host file's lines to `hosts`. */
bool hostfile_read(const char *path, hosts_t *hosts, problem_t *problem);
bool hostfile_parse(const char *name, char *text, hosts_t *hosts, problem_t *problem);

/* Sets the job spec's pins. */
bool rankfile_read(const char *path, job_spec_t *spec, problem_t *problem);
bool rankfile_parse(const char *name, char *text, job_spec_t *spec, problem_t *problem);
