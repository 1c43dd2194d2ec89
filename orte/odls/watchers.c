#include "orte/odls/watchers.h"

#include <signal.h>

#include "opal/sys/files.h"
#include "opal/util/text.h"

bool watchers_dismiss(pid_t thread)
{
    pid_t tracer = proc_status_read(thread).tracer;
    char *name = tracer ? proc_file_read(tracer, "comm", NULL) : NULL;
    bool is_watcher = name && same_text(trim(name), WATCHER_NAME) && kill(tracer, SIGTERM) == 0;
    free(name);
    return is_watcher;
}
