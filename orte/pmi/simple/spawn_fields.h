/* From the fields of a spawn to a job spec. The two protocols differ only in the fields' names. */
#pragma once

#include "orte/job/spec.h"

typedef struct spawn_names spawn_names_t;
extern const spawn_names_t pmi1_spawn_names, pmi2_spawn_names;

/* Adds a segment for each program that the fields describe. It may block, as it reads the files
 * that info keys name, from `wdir`. */
bool spawn_fields_parse(const strv_t *fields, const spawn_names_t *names, const char *wdir,
                        job_spec_t *spec, problem_t *problem);
