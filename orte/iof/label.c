#include "orte/iof/label.h"

#include <time.h>

#include "opal/util/text.h"

static void print_time(FILE *out)
{
    char text[32];
    strftime(text, sizeof text, "%a %b %e %H:%M:%S %Y",
             localtime_r(&(time_t){time(NULL)}, &(struct tm){0}));
    fputs(text, out);
}

static bool print_field(FILE *out, char letter, const void *context)
{
    const origin_t *origin = context;
    if ((letter == 'r' || letter == 'R') && origin->ranks)
        fputs(origin->ranks, out);
    else if (letter == 'r' || letter == 'R')
        fprintf(out, "%0*u", letter == 'R' ? snprintf(NULL, 0, "%u", origin->job_size) : 1,
                origin->rank);
    else if (letter == 'j' || letter == 'g')
        fprintf(out, "%u", origin->job_number - (letter == 'g'));
    else if (letter == 'p')
        fprintf(out, "%u", origin->daemon);
    else if (letter == 'h')
        fputs(origin->host, out);
    else if (letter == 's')
        fputs(origin->stream == STREAM_STDOUT ? "stdout" : "stderr", out);
    else if (letter == 'T')
        print_time(out);
    else
        return false;
    return true;
}

char *label_expand(const char *pattern, const origin_t *origin)
{
    return expand_fields(pattern, print_field, origin);
}

char *label_escape(const char *text)
{
    draft_t draft;
    FILE *out = draft_open(&draft);
    for (; *text; text++)
        fprintf(out, "%s%c", *text == '%' ? "%" : "", *text);
    return draft_close(&draft);
}

static bool is_field(const char *pattern)
{
    return *pattern == '%' && pattern[1] && strchr("rRjgphsT", pattern[1]);
}

/* Moves past one character that stands for itself, and returns it. */
static char take_literal(const char **pattern)
{
    *pattern += after_prefix(*pattern, "%%") != NULL;
    return *(*pattern)++;
}

bool label_has_field(const char *pattern, const char *letters)
{
    while (*pattern && !(is_field(pattern) && strchr(letters, pattern[1])))
        take_literal(&pattern);
    return *pattern != '\0';
}

static bool matches_after_any(char *const *words, const char *pattern, const char *path,
                              const strv_t *hosts)
{
    for (; words && *words; words++)
        if (after_prefix(path, *words) && label_matches(pattern, path + strlen(*words), hosts))
            return true;
    return false;
}

bool label_matches(const char *pattern, const char *path, const strv_t *hosts)
{
    static const char digits[] = "0123456789";
    while (*pattern && !is_field(pattern))
        if (take_literal(&pattern) != *path++)
            return false;
    if (!*pattern) {
        const char *attempt = after_prefix(path, RESTART_SUFFIX);
        return !*path || (attempt && *attempt && !attempt[strspn(attempt, digits)]);
    }
    if (pattern[1] == 's' || (pattern[1] == 'h' && hosts))
        return matches_after_any(pattern[1] == 'h' ? hosts->items
                                                   : (char *[]){"stdout", "stderr", NULL},
                                 pattern + 2, path, hosts);
    size_t longest = pattern[1] == 'h' ? strcspn(path, "/") : strspn(path, digits);
    for (size_t length = pattern[1] == 'T' ? 0 : longest; length > 0; length--)
        if (label_matches(pattern + 2, path + length, hosts))
            return true;
    return false;
}

char *label_glob(const char *pattern)
{
    draft_t draft;
    FILE *out = draft_open(&draft);
    while (*pattern) {
        if (is_field(pattern)) {
            fputc('*', out);
            pattern += 2;
        } else {
            fputs(strchr("*?[\\", *pattern) ? "\\" : "", out);
            fputc(take_literal(&pattern), out);
        }
    }
    fputc('*', out);
    return draft_close(&draft);
}

char *label_fixed_folder(const char *pattern)
{
    char *folder = xcalloc(strlen(pattern) + 1, 1);
    size_t length = 0, kept = 0;
    while (*pattern && !is_field(pattern))
        if ((folder[length++] = take_literal(&pattern)) == '/')
            kept = length;
    folder[kept] = '\0';
    return folder;
}
