/* rollcall info */
#include "opal/mca/params.h"
#include "opal/util/json.h"
#include "opal/util/text.h"
#include "orte/tools/rollcall/commands.h"

static const char usage[] =
    "usage: rollcall info [WORD] [--json] [--mca NAME VALUE]...\n"
    "Shows the components, and each parameter with its value and where that came from.\n"
    "WORD keeps only those whose names contain it.\n";

enum { TEXT_WIDTH = 78, INDENT = 6 };

static bool component_matches(const component_t *component, const char *word)
{
    return strstr(component->descriptor.framework, word) ||
           strstr(component->descriptor.name, word);
}

static json_t *typed_value(const param_t *param, const char *text)
{
    bool truth = false;
    switch (param->spec->type) {
    case ROLLCALL_BOOL:
        parse_bool(text, &truth);
        return json_boolean(truth);
    case ROLLCALL_INT:
        return json_integer(strtoll(text, NULL, 10));
    case ROLLCALL_SECONDS:
        return strpbrk(text, ".eExX") ? json_real(strtod(text, NULL))
                                      : json_integer(strtoll(text, NULL, 10));
    default:
        return json_from_text(text);
    }
}

static const char *file_of(const param_t *param)
{
    return param->source == SOURCE_FILE ? param->file : NULL;
}

static void print_json(const char *word)
{
    json_t *components = json_array(), *params = json_array();
    for (const component_t *component = components_first(); component;
         component = component->next) {
        const rollcall_descriptor_t *about = &component->descriptor;
        if (component_matches(component, word))
            json_array_append_new(components,
                                  json_pack("{so so si sb so so}", "framework",
                                            json_from_text(about->framework), "name",
                                            json_from_text(about->name), "priority",
                                            about->priority, "enabled", about->enabled,
                                            "description", json_from_text(about->description),
                                            "path", json_from_text(component->path)));
    }
    for (const param_t *param = params_first(); param; param = param->next)
        if (strstr(param->name, word))
            json_array_append_new(
                params, json_pack("{so ss so so ss so so}", "name", json_from_text(param->name),
                                  "type", param_type_name(param), "default",
                                  typed_value(param, param->spec->default_value), "value",
                                  typed_value(param, param->value), "source",
                                  param_source_name(param), "file", json_from_text(file_of(param)),
                                  "description", json_from_text(param->spec->description)));
    json_print(json_pack("{ss so so}", "version", PACKAGE_VERSION, "components", components,
                         "params", params));
}

static void print_wrapped(const char *text)
{
    strv_t words = strv_split(text, " ");
    int column = printf("%*s", INDENT - 1, "");
    for (size_t i = 0; i < words.count; i++) {
        if (column + 1 + (int) strlen(words.items[i]) > TEXT_WIDTH)
            column = printf("\n%*s", INDENT - 1, "") - 1;
        column += printf(" %s", words.items[i]);
    }
    putchar('\n');
    strv_clear(&words);
}

/* Both return how many they have printed. */
static size_t print_components(const char *word)
{
    size_t count = 0;
    for (const component_t *component = components_first(); component;
         component = component->next) {
        const rollcall_descriptor_t *about = &component->descriptor;
        if (!component_matches(component, word))
            continue;
        if (count++ == 0)
            puts("Components");
        printf("  %s %s (priority %d, %s)\n", about->framework, about->name, about->priority,
               about->enabled ? "enabled" : "disabled: used only when named");
        print_wrapped(about->description);
    }
    if (count > 0)
        putchar('\n');
    return count;
}

static size_t print_params(const char *word)
{
    size_t count = 0;
    for (const param_t *param = params_first(); param; param = param->next) {
        if (!strstr(param->name, word))
            continue;
        if (count++ == 0)
            puts("Parameters");
        printf("  %s = %s (%s, %s", param->name, *param->value ? param->value : "\"\"",
               param_type_name(param), param_source_name(param));
        if (file_of(param))
            printf(" %s", file_of(param));
        if (param->source != SOURCE_DEFAULT)
            printf("; the default is %s",
                   *param->spec->default_value ? param->spec->default_value : "\"\"");
        puts(")");
        print_wrapped(param->spec->description);
    }
    return count;
}

static void print_text(const char *word)
{
    size_t count = print_components(word);
    if (count + print_params(word) == 0)
        printf("no component or parameter has \"%s\" in its name\n", word);
}

int info_main(char **words)
{
    const char *json = NULL, *word = "";
    problem_t problem;
    if (!read_flags(words, (flag_t[]){{"--json", &json, true}, {0}}, usage, &word, 1, NULL,
                    &problem))
        return problem_report(&problem);
    (json ? print_json : print_text)(word);
    return 0;
}
