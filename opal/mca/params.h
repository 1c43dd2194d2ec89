/* The process's table of typed parameters. Loop thread only. */
#pragma once

#include <rollcall/mca.h>

#include "opal/util/problem.h"
#include "opal/util/strv.h"

typedef enum {
    SOURCE_DEFAULT,
    SOURCE_FILE,
    SOURCE_ENVIRONMENT,
    SOURCE_COMMAND_LINE
} param_source_t;

typedef struct param {
    char *name;
    const rollcall_param_t *spec;
    char *value; /* as text, known to suit the type */
    param_source_t source;
    char *file; /* and line, if that is its source; or NULL */
    struct param *prev, *next;
} param_t;

/* Does nothing if the name is taken. The spec must outlive the table. */
void params_declare(const char *name, const rollcall_param_t *spec);

bool params_check(const char *name, const rollcall_param_t *spec, const char *value,
                  problem_t *problem);

/* The first parameter; follow `next` for the rest. */
const param_t *params_first(void);
const param_t *params_find(const char *name);

/* Checks the value, and stores it unless a stronger source has set the parameter. */
bool params_set(const char *name, const char *value, param_source_t source, problem_t *problem);

/* After params_set, for a value from a file. */
void params_note_file(const char *name, const char *file);

/* NAME=value for all that are not at their default, and the reverse, for another process. */
strv_t params_export(void);
void params_import(const strv_t *settings);

/* The parameter must exist. param_int also reads a bool, as 0 or 1. */
const char *param_text(const char *name);
int64_t param_int(const char *name);
bool param_bool(const char *name);
double param_seconds(const char *name);

const char *param_type_name(const param_t *param);
const char *param_source_name(const param_t *param);
