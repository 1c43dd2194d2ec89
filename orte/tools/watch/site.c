#include "orte/tools/watch/site.h"

#include "opal/util/text.h"
#include "orte/libraries/waits.h"

static Dwfl_Module *module_of(const trace_t *trace, size_t frame)
{
    return dwfl_addrmodule(trace->modules.dwfl, trace->addresses[frame]);
}

static const char *path_of(const trace_t *trace, size_t frame)
{
    Dwfl_Module *module = module_of(trace, frame);
    return module ? dwfl_module_info(module, NULL, NULL, NULL, NULL, NULL, NULL, NULL) : "";
}

/* A library's symbols are not read, as that would take long. */
static bool is_in_mpi(const trace_t *trace, size_t frame)
{
    const char *path = path_of(trace, frame);
    if (*path != '/' || strstr(basename(path), ".so"))
        return library_communicates(path);
    const char *name = dwfl_module_addrname(module_of(trace, frame), trace->addresses[frame]);
    return name && function_is_mpi(name);
}

/* Whether MPI has called the program back, as for a reduction of the program's own. */
static bool is_in_callback(const trace_t *trace, size_t entry)
{
    const Dwfl_Module *caller = module_of(trace, entry + 1);
    const char *name = basename(path_of(trace, entry + 1));
    bool starts_thread = after_prefix(name, "libc.") || after_prefix(name, "libc-") ||
                         after_prefix(name, "libpthread");
    bool is_found = false;
    for (size_t frame = 0; frame < entry; frame++)
        is_found |= module_of(trace, frame) == caller;
    return is_found && !starts_thread && module_of(trace, entry) != caller;
}

static uint64_t hash_callers(const trace_t *trace, size_t frame)
{
    const uint64_t odd_multiplier = 0x9e3779b97f4a7c15;
    uint64_t hash = 0;
    while (++frame < trace->count)
        hash = (hash + trace->addresses[frame]) * odd_multiplier;
    return hash;
}

/* A trace has each caller's address less one, so that it lies inside the call. */
site_t site_find(trace_t *trace)
{
    traces_take(trace, 1);
    if (trace->reason)
        return (site_t){.kind = SITE_UNKNOWN};
    for (size_t frame = trace->count; frame-- > 0;) {
        bool is_gpu = library_drives_gpus(path_of(trace, frame));
        if (!is_gpu && !is_in_mpi(trace, frame))
            continue;
        if (frame + 1 == trace->count || is_in_callback(trace, frame))
            break;
        return (site_t){.kind = is_gpu ? SITE_GPU : SITE_MPI,
                        .return_address = trace->addresses[frame + 1] + 1,
                        .callers = hash_callers(trace, frame)};
    }
    return (site_t){.kind = SITE_PROGRAM, .callers = hash_callers(trace, 0)};
}
