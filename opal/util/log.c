#include "opal/util/log.h"

#include "opal/util/text.h"

static struct {
    const char *program;
    log_sink_fn *sink;
    void *context;
    bool verbose;
} logger = {.program = "rollcall"};

void log_set_program(const char *name)
{
    logger.program = name;
}

const char *log_program(void)
{
    return logger.program;
}

void log_set_sink(log_sink_fn *sink, void *context)
{
    logger.sink = sink;
    logger.context = context;
}

void log_set_verbose(bool verbose)
{
    logger.verbose = verbose;
}

bool log_is_verbose(void)
{
    return logger.verbose;
}

void log_notice(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *line = xvasprintf(format, arguments);
    va_end(arguments);
    if (logger.sink)
        logger.sink(logger.context, line);
    else
        fprintf(stderr, "%s: %s\n", logger.program, mask_controls(line));
    free(line);
}
