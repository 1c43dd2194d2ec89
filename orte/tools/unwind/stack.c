#include "orte/tools/unwind/stack.h"

#include "opal/sys/files.h"
#include "opal/util/text.h"
#include "orte/features/stacks/stacks.h"
#include "orte/odls/descendants.h"
#include "orte/tools/unwind/python.h"
#include "orte/tools/unwind/symbols.h"

static char *describe_thread(const trace_t *trace, python_t *python)
{
    strv_t frames = symbols_name_frames(trace);
    if (python)
        python_replace_frames(python, trace->pid, &frames);
    char *text = trace->reason ? xstrdup(trace->reason) : strv_join(&frames, "\n");
    strv_clear(&frames);
    return text;
}

char *stack_describe_native(const trace_t *trace)
{
    return describe_thread(trace, NULL);
}

/* A section is its heading without the count, a line end, and its frames. */
static void add_section(strv_t *sections, const char *kind, pid_t thread, python_t *python)
{
    trace_t trace = {.pid = thread};
    traces_take(&trace, 1);
    char *name = proc_file_read(thread, "comm", NULL), *frames = describe_thread(&trace, python);
    for (char *at = name; at && (at = strpbrk(at, "\t\n"));)
        *at = ' ';
    if (name)
        strv_addf(sections, "\t%s\t%s\n%s%s", kind, trim(name), frames,
                  trace.reason ? "\t\t\t0" : "");
    free(frames);
    free(name);
    symbols_release(&trace);
}

/* A worker process is shown by its main thread alone. */
static strv_t list_sections(python_t *python)
{
    strv_t sections = {0};
    size_t count;
    pid_t *threads = descendants_list_threads(python->pid, &count);
    for (size_t i = 0; i < count; i++)
        if (threads[i] != python->pid)
            add_section(&sections, HEADING_THREAD, threads[i], python);
    free(threads);
    pid_t *family = descendants_list(python->pid, &count);
    for (size_t i = 1; i < count; i++) {
        python_t workers = {.pid = family[i]};
        add_section(&sections, HEADING_PROCESS, family[i], &workers);
        python_clear(&workers);
    }
    free(family);
    return sections;
}

static int by_text(const void *a, const void *b)
{
    return strcmp(*(char *const *) a, *(char *const *) b);
}

/* Equal sections are counted, and all are sorted, so that equal ranks have the same text. */
static void print_sections(FILE *out, strv_t *sections)
{
    if (sections->count > 0)
        qsort(sections->items, sections->count, sizeof *sections->items, by_text);
    for (size_t i = 0, equal = 1; i < sections->count; i += equal) {
        const char *section = sections->items[i], *frames = strchr(section, '\n');
        for (equal = 1;
             i + equal < sections->count && same_text(section, sections->items[i + equal]);)
            equal++;
        fprintf(out, "\n%.*s\t%zu%s", (int) (frames - section), section, equal, frames);
    }
}

char *stack_describe(const trace_t *trace, bool with_threads)
{
    python_t python = {.pid = trace->pid};
    char *main_thread = describe_thread(trace, &python);
    strv_t sections = with_threads && !trace->reason ? list_sections(&python) : (strv_t){0};
    draft_t draft;
    FILE *out = draft_open(&draft);
    fputs(main_thread, out);
    if (trace->was_stopped && !trace->reason)
        fputs("\n\t" HEADING_STOPPED "\t\t0", out);
    print_sections(out, &sections);
    strv_clear(&sections);
    free(main_thread);
    python_clear(&python);
    return draft_close(&draft);
}
