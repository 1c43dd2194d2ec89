#include "orte/runtime/setting_line.h"

#include <ctype.h>

#include "opal/util/text.h"

static char *clean_value(char *value)
{
    value = trim(value);
    char *close = *value && strchr("\"'", *value) ? strrchr(value + 1, *value) : NULL;
    if (close && strchr("#", close[1 + strspn(close + 1, " \t")])) {
        *close = '\0';
        return value + 1;
    }
    char *hash = strchr(value, '#');
    while (hash && hash > value && !isspace((unsigned char) hash[-1]))
        hash = strchr(hash + 1, '#');
    if (hash)
        *hash = '\0';
    return trim(value);
}

char *settings_parse_line(char *line, problem_t *problem)
{
    char *value = strchr(line, '=');
    if (!value || value == line ||
        line + strcspn(line, " \t") + strspn(line + strcspn(line, " \t"), " \t") < value) {
        problem_set(problem, STATUS_REFUSED, "expected NAME = VALUE, not \"%s\"", line);
        return NULL;
    }
    *value++ = '\0';
    return xasprintf("%s=%s", trim(line), clean_value(value));
}
