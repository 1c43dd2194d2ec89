#include "orte/runtime/params.h"

#include <stddef.h>

#include "opal/mca/params.h"
#include "opal/util/bounds.h"
#include "opal/util/text.h"

/* Where a value and its NAME_is_set lie in a struct. */
typedef struct {
    bool exists;
    size_t value, is_set;
} field_t;

typedef struct {
    rollcall_param_t spec;
    scope_t scope;
    field_t in_fleet, in_job;
} row_t;

#define FIELD_OF(type, name)                                                                       \
    {                                                                                              \
        true, offsetof(type, name), offsetof(type, name##_is_set)                                  \
    }
#define ROW(where, name, ...)                                                                      \
    {{#name, __VA_ARGS__},                                                                         \
     .scope = SCOPE_##where,                                                                       \
     IN_FLEET_##where(.in_fleet = FIELD_OF(fleet_params_t, name), )                                \
         IN_JOB_##where(.in_job = FIELD_OF(job_params_t, name))},
#define TEXT(scope, name, value, text) ROW(scope, name, ROLLCALL_TEXT, value, 0, 0, text)
#define BOOL(scope, name, value, text) ROW(scope, name, ROLLCALL_BOOL, value, 0, 0, text)
#define SECONDS(scope, name, value, text) ROW(scope, name, ROLLCALL_SECONDS, value, 0, 0, text)
#define INT(scope, name, ...) ROW(scope, name, ROLLCALL_INT, __VA_ARGS__)

static const row_t rows[] = {
#include "orte/runtime/param_table.h"
};

void runtime_declare_params(void)
{
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        params_declare(rows[i].spec.name, &rows[i].spec);
}

scope_t param_scope(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        if (same_text(rows[i].spec.name, name))
            return rows[i].scope;
    return SCOPE_UNKNOWN;
}

static void read_field(const rollcall_param_t *spec, field_t field, char *params)
{
    if (!field.exists)
        return;
    void *value = params + field.value;
    *(bool *) (params + field.is_set) = params_find(spec->name)->source != SOURCE_DEFAULT;
    if (spec->type == ROLLCALL_TEXT)
        replace_text(value, param_text(spec->name));
    else if (spec->type == ROLLCALL_BOOL)
        *(bool *) value = param_bool(spec->name);
    else if (spec->type == ROLLCALL_SECONDS)
        *(double *) value = param_seconds(spec->name);
    else
        *(uint32_t *) value = (uint32_t) param_int(spec->name);
}

void fleet_params_read(fleet_params_t *params)
{
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        read_field(&rows[i].spec, rows[i].in_fleet, (char *) params);
}

void job_params_read(job_params_t *params)
{
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        read_field(&rows[i].spec, rows[i].in_job, (char *) params);
}

static void code_field(codec_t *codec, const rollcall_param_t *spec, field_t field, char *params)
{
    if (!field.exists)
        return;
    void *value = params + field.value;
    code_bool(codec, (bool *) (params + field.is_set));
    if (spec->type == ROLLCALL_TEXT)
        code_required_string(codec,
                             codec->mode == ENCODING && !*(char **) value ? &(char *){""} : value);
    else if (spec->type == ROLLCALL_BOOL)
        code_bool(codec, value);
    else if (spec->type == ROLLCALL_SECONDS)
        code_seconds(codec, value);
    else
        code_below(codec, value, (uint32_t) spec->max + 1);
}

void code_fleet_params(codec_t *codec, fleet_params_t *params)
{
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        code_field(codec, &rows[i].spec, rows[i].in_fleet, (char *) params);
}

void code_job_params(codec_t *codec, job_params_t *params)
{
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        code_field(codec, &rows[i].spec, rows[i].in_job, (char *) params);
}
