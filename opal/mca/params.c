#include "opal/mca/params.h"

#include <assert.h>
#include <inttypes.h>

#include "opal/util/containers.h"
#include "opal/util/text.h"

static param_t *table;

static param_t *find(const char *name)
{
    param_t *param;
    DL_FOREACH (table, param)
        if (same_text(param->name, name))
            break;
    return param;
}

bool params_check(const char *name, const rollcall_param_t *spec, const char *value,
                  problem_t *problem)
{
    switch (spec->type) {
    case ROLLCALL_TEXT:
    case ROLLCALL_OPTIONS:
        return true;
    case ROLLCALL_BOOL:
        return parse_bool(value, &(bool){0}) ||
               refuse(problem, "%s must be true or false, not \"%s\"", name, value);
    case ROLLCALL_INT:
        return parse_integer(value, spec->min, spec->max, &(int64_t){0}) ||
               refuse(problem,
                      "%s must be a whole number from %" PRId64 " to %" PRId64 ", not \"%s\"", name,
                      spec->min, spec->max, value);
    case ROLLCALL_SECONDS:
        return parse_seconds(value, &(double){0}) ||
               refuse(problem, "%s must be a number of seconds, 0 or more, not \"%s\"", name,
                      value);
    default:
        return refuse(problem, "%s has an unknown type", name);
    }
}

void params_declare(const char *name, const rollcall_param_t *spec)
{
    if (find(name))
        return;
    param_t *param = NEW(param_t);
    *param = (param_t){.name = xstrdup(name), .spec = spec, .value = xstrdup(spec->default_value)};
    DL_APPEND(table, param);
}

const param_t *params_first(void)
{
    return table;
}

const param_t *params_find(const char *name)
{
    return find(name);
}

/* The same options often come by two ways. */
static void add_options(param_t *param, const char *options)
{
    char *have = xasprintf(" %s ", param->value), *added = xasprintf(" %s ", options);
    if (!strstr(have, added)) {
        char *both = xasprintf("%s%s", param->value, added);
        replace_text(&param->value, trim(both));
        free(both);
    }
    free(added);
    free(have);
}

bool params_set(const char *name, const char *value, param_source_t source, problem_t *problem)
{
    param_t *param = find(name);
    if (!param)
        return refuse(problem, "there is no parameter %s", name);
    if (param->spec->type == ROLLCALL_OPTIONS) {
        add_options(param, value);
        param->source = source > param->source ? source : param->source;
        return true;
    }
    if (source < param->source)
        return true;
    if (!params_check(name, param->spec, value, problem))
        return false;
    replace_text(&param->value, value);
    param->source = source;
    return true;
}

void params_note_file(const char *name, const char *file)
{
    replace_text(&find(name)->file, file);
}

strv_t params_export(void)
{
    strv_t settings = {0};
    for (const param_t *param = table; param; param = param->next)
        if (param->source != SOURCE_DEFAULT)
            strv_addf(&settings, "%s=%s", param->name, param->value);
    return settings;
}

void params_import(const strv_t *settings)
{
    for (const param_t *param = table; param; param = param->next) {
        const char *value = env_get(settings, param->name);
        if (value)
            params_set(param->name, value, SOURCE_COMMAND_LINE, &(problem_t){0});
    }
}

const char *param_text(const char *name)
{
    const param_t *param = find(name);
    assert(param);
    return param->value;
}

int64_t param_int(const char *name)
{
    int64_t value;
    return parse_integer(param_text(name), INT64_MIN, INT64_MAX, &value) ? value : param_bool(name);
}

bool param_bool(const char *name)
{
    bool value;
    return parse_bool(param_text(name), &value) && value;
}

double param_seconds(const char *name)
{
    return strtod(param_text(name), NULL);
}

const char *param_type_name(const param_t *param)
{
    static const char *const names[] = {[ROLLCALL_TEXT] = "string",
                                        [ROLLCALL_BOOL] = "bool",
                                        [ROLLCALL_INT] = "int",
                                        [ROLLCALL_SECONDS] = "seconds",
                                        [ROLLCALL_OPTIONS] = "string"};
    return names[param->spec->type];
}

const char *param_source_name(const param_t *param)
{
    static const char *const names[] = {"default", "file", "environment", "command line"};
    return names[param->source];
}
