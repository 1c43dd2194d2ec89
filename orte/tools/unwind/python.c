#include "orte/tools/unwind/python.h"

#include <unistd.h>

#include "opal/sys/files.h"
#include "opal/util/text.h"
#include "orte/features/stacks/stacks.h"

/* The rank's PATH, and then ours. Caller frees. */
static char *join_paths(pid_t pid)
{
    strv_t env = {0};
    proc_entries_read(pid, "environ", &env);
    const char *theirs = env_get(&env, "PATH"), *ours = getenv("PATH");
    char *path = xasprintf("%s:%s", theirs ? theirs : "", ours ? ours : "");
    strv_clear(&env);
    return path;
}

/* A relative folder would be taken from our own folder, not the rank's. Caller frees. */
static char *find_py_spy(pid_t pid)
{
    char *path = join_paths(pid), *found = NULL;
    strv_t folders = strv_split(path, ":");
    for (size_t i = 0; i < folders.count && !found; i++) {
        found = xasprintf("%s/py-spy", folders.items[i]);
        if (*found != '/' || access(found, X_OK) != 0)
            replace_text(&found, NULL);
    }
    strv_clear(&folders);
    free(path);
    return found;
}

/* Without --nonblocking, py-spy sends SIGSTOP, and a rank would stay stopped if we were killed. */
static json_t *run_py_spy(pid_t pid)
{
    char *program = find_py_spy(pid);
    if (!program)
        return NULL;
    char *quoted = shell_quote(program),
         *command =
             xasprintf("exec %s dump --nonblocking --json --pid %d 2>/dev/null", quoted, pid);
    FILE *output = popen(command, "re");
    json_t *threads = output ? json_loadf(output, 0, NULL) : NULL;
    if (output)
        pclose(output);
    free(command);
    free(quoted);
    free(program);
    return threads;
}

/* Before Python 3.11, and in a pid namespace, no thread's id is ours. The main thread is listed
 * last. */
static const json_t *find_frames(const python_t *python, pid_t thread)
{
    const json_t *found = NULL;
    for (size_t i = 0; i < json_array_size(python->threads); i++) {
        found = json_array_get(python->threads, i);
        if (json_integer_value(json_object_get(found, "os_thread_id")) == thread)
            return json_object_get(found, "frames");
    }
    return thread == python->pid ? json_object_get(found, "frames") : NULL;
}

static void add_python_frame(strv_t *frames, const json_t *frame)
{
    const char *name = json_string_value(json_object_get(frame, "name")),
               *file = json_string_value(json_object_get(frame, "filename"));
    if (name && file && !strpbrk(name, "\t\n") && !strpbrk(file, "\t\n"))
        strv_addf(frames, "%s\tPython\t%s\t%d", *name ? name : "??", file,
                  (int) json_integer_value(json_object_get(frame, "line")));
}

static bool have_same_library(const char *a, const char *b)
{
    const char *left = strchr(a, '\t') + 1, *right = strchr(b, '\t') + 1;
    return strncmp(left, right, strcspn(left, "\t") + 1) == 0;
}

/* Of the native frames, those that the innermost Python function has called are kept, but for the
 * interpreter's own and the glue of extension modules. */
void python_replace_frames(python_t *python, pid_t thread, strv_t *frames)
{
    size_t interpreter = 0;
    while (interpreter < frames->count &&
           !after_prefix(frames->items[interpreter], PYTHON_INTERPRETER))
        interpreter++;
    if (interpreter == frames->count)
        return;
    python->threads = python->has_asked ? python->threads : run_py_spy(python->pid);
    python->has_asked = true;
    const json_t *own = find_frames(python, thread);
    if (json_array_size(own) == 0)
        return;
    strv_t merged = {0};
    for (char **frame = frames->items; frame < frames->items + interpreter; frame++)
        if (!have_same_library(*frame, frames->items[interpreter]) &&
            !after_prefix(*frame, "??\t") && !after_prefix(*frame, "pybind11::") &&
            !after_prefix(*frame, "__pyx_"))
            strv_add(&merged, *frame);
    for (size_t i = 0; i < json_array_size(own); i++)
        add_python_frame(&merged, json_array_get(own, i));
    strv_clear(frames);
    *frames = merged;
}

void python_clear(python_t *python)
{
    json_decref(python->threads);
}
