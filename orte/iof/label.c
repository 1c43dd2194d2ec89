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

static void print_field(FILE *out, char letter, const origin_t *origin)
{
    if (letter == 'r' || letter == 'R')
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
        fprintf(out, "%s%c", letter == '%' ? "" : "%", letter);
}

char *label_expand(const char *pattern, const origin_t *origin)
{
    draft_t draft;
    FILE *out = draft_open(&draft);
    for (; *pattern; pattern++) {
        if (*pattern == '%' && pattern[1])
            print_field(out, *++pattern, origin);
        else
            fputc(*pattern, out);
    }
    return draft_close(&draft);
}

char *label_escape(const char *text)
{
    draft_t draft;
    FILE *out = draft_open(&draft);
    for (; *text; text++)
        fprintf(out, "%s%c", *text == '%' ? "%" : "", *text);
    return draft_close(&draft);
}
