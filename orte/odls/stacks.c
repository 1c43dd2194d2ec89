#include "orte/odls/stacks.h"

#include "opal/util/text.h"

enum { GDB_SECONDS = 20 };

typedef struct {
    capture_fn *callback;
    void *context;
} stack_request_t;

static char *keep_frames(const char *output)
{
    strv_t lines = strv_split(output, "\n"), kept = {0};
    for (size_t i = 0; i < lines.count; i++)
        if (lines.items[i][0] == '#' || after_prefix(lines.items[i], "Thread ") ||
            after_prefix(lines.items[i], "ptrace"))
            strv_add(&kept, lines.items[i]);
    char *text = kept.count ? strv_join(&kept, "\n") : xstrdup("gdb showed no stack");
    strv_clear(&kept);
    strv_clear(&lines);
    return text;
}

static void on_output(void *context, const char *output)
{
    stack_request_t *request = context;
    char *frames =
        output ? keep_frames(output) : xstrdup("no stack: gdb is not installed on this host");
    request->callback(request->context, frames);
    free(frames);
    free(request);
}

void stack_take(pid_t pid, capture_fn *callback, void *context)
{
    char number[16];
    snprintf(number, sizeof number, "%d", pid);
    child_capture((char *[]){"gdb", "-batch", "-nx", "-iex", "set debuginfod enabled off", "-ex",
                             "thread apply all -ascending backtrace", "-p", number, NULL},
                  NULL, GDB_SECONDS, on_output,
                  xmemdup(&(stack_request_t){callback, context}, sizeof(stack_request_t)));
}
