#include "opal/util/problem.h"

#include <stdio.h>

#include "opal/util/log.h"

void problem_set(problem_t *problem, int status, const char *format, ...)
{
    char text[sizeof problem->text];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    memcpy(problem->text, text, strlen(text) + 1);
    problem->status = status;
}

int problem_report(const problem_t *problem)
{
    log_notice("%s", problem->text);
    return problem->status;
}
