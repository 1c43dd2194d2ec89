/* For LD_PRELOAD: UCX's start-up never ends, as with a sick device or too little locked memory.
 *
 * With STUCK=sleeping it waits, and with STUCK=spinning it spins. With STUCK=failing it logs an
 * error again and again, as UCX does when it cannot pin a buffer.
 */
#define _GNU_SOURCE 1
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { UCS_LOG_LEVEL_ERROR = 1 };
typedef void log_fn(const char *file, unsigned line, const char *function, int level,
                    const void *component, const char *format, ...);

int ucp_worker_create(void *context, const void *params, void **worker);

int ucp_worker_create(void *context, const void *params, void **worker)
{
    const char *how = getenv("STUCK");
    void *ucs = dlopen("libucs.so.0", RTLD_NOW | RTLD_NOLOAD);
    log_fn *log_line = (log_fn *) dlsym(ucs, "ucs_log_dispatch");
    const void *first_of_options = dlsym(ucs, "ucs_global_opts");
    for (;;) {
        if (!how || strcmp(how, "sleeping") == 0)
            pause();
        else if (strcmp(how, "failing") == 0)
            log_line("", 0, "", UCS_LOG_LEVEL_ERROR, first_of_options, "cannot pin a buffer");
    }
}
