/* Rollcall's own parameters as typed structs, with a field for each row of param_table.h. The
 * structs travel to the daemons with the fleet and with each job. */
#pragma once

#include "opal/util/codec.h"

#define IN_FLEET_FLEET(...) __VA_ARGS__
#define IN_FLEET_JOB(...)
#define IN_FLEET_BOTH(...) __VA_ARGS__
#define IN_JOB_FLEET(...)
#define IN_JOB_JOB(...) __VA_ARGS__
#define IN_JOB_BOTH(...) __VA_ARGS__

#define TEXT(scope, name, ...) FIELD(scope, char *, name)
#define BOOL(scope, name, ...) FIELD(scope, bool, name)
#define SECONDS(scope, name, ...) FIELD(scope, double, name)
#define INT(scope, name, ...) FIELD(scope, uint32_t, name)

/* Texts are never NULL, once they have been read or decoded. NAME_is_set says that somebody has
 * given a value, even if that is the default. */
typedef struct {
#define FIELD(scope, type, name) IN_FLEET_##scope(type name; bool name##_is_set;)
#include "orte/runtime/param_table.h"
#undef FIELD
} fleet_params_t;

typedef struct {
#define FIELD(scope, type, name) IN_JOB_##scope(type name; bool name##_is_set;)
#include "orte/runtime/param_table.h"
#undef FIELD
} job_params_t;

#undef TEXT
#undef BOOL
#undef SECONDS
#undef INT

/* Adds them to the table of opal/mca/params.h, where settings.h sets them by name. */
void runtime_declare_params(void);

/* Both replace the fields with the values that have been set. */
void fleet_params_read(fleet_params_t *params);
void job_params_read(job_params_t *params);

void code_fleet_params(codec_t *codec, fleet_params_t *params);
void code_job_params(codec_t *codec, job_params_t *params);

typedef enum { SCOPE_UNKNOWN, SCOPE_FLEET, SCOPE_JOB, SCOPE_BOTH } scope_t;

/* SCOPE_UNKNOWN for a component's parameter. */
scope_t param_scope(const char *name);
