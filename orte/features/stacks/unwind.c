#include "orte/features/stacks/unwind.h"

#include "opal/sys/children.h"
#include "opal/sys/files.h"
#include "opal/util/text.h"
#include "orte/odls/descendants.h"

typedef struct {
    size_t count;
    stacks_fn *callback;
    void *context;
} stacks_request_t;

static void on_output(void *context, const char *output)
{
    stacks_request_t *request = context;
    const char *excuse = output
                             ? "rollcall-unwind did not get to it"
                             : "rollcall-unwind cannot be run; was Rollcall built without libdw?";
    strv_t stacks = {0};
    for (const char *end; output && stacks.count < request->count && (end = strstr(output, "\n\n"));
         output = end + 2)
        strv_take(&stacks, xstrndup(output, (size_t) (end - output)));
    /* Such as the dynamic loader's, on a host that lacks libdw. */
    char *warning =
        output && *output && !strchr(output, '\t') ? xstrndup(output, strcspn(output, "\n")) : NULL;
    while (stacks.count < request->count)
        strv_add(&stacks, warning ? warning : excuse);
    free(warning);
    request->callback(request->context, &stacks);
    strv_clear(&stacks);
    free(request);
}

void stacks_take(const idset_t *pids, const stacks_wanted_t *wanted, double seconds,
                 stacks_fn *callback, void *context)
{
    strv_t argv = {0};
    strv_take(&argv, installed_path(ROLLCALL_PLUGIN_FOLDER "/rollcall-unwind"));
    if (wanted->options.sample_seconds > 0)
        strv_addf(&argv, "--sample=%g", wanted->options.sample_seconds);
    else if (wanted->options.with_threads)
        strv_add(&argv, "--threads");
    else if (wanted->only_fences || wanted->is_gentle)
        strv_add(&argv, wanted->only_fences ? "--if-untraced" : "--gently");
    for (size_t i = 0; i < pids->count; i++)
        strv_addf(&argv, "%d", descendants_find_program((pid_t) pids->items[i]));
    child_capture(
        argv.items, NULL, seconds, on_output,
        xmemdup(&(stacks_request_t){.count = pids->count, .callback = callback, .context = context},
                sizeof(stacks_request_t)));
    strv_clear(&argv);
}
