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

/* A library's symbols are not read, as that would take long. In a static MPI, PMPI_Send is the
 * strong name of MPI_Send, and no function of the user's has such a name. */
static bool is_in_mpi(const trace_t *trace, size_t frame)
{
    const char *path = path_of(trace, frame);
    if (*path != '/' || strstr(basename(path), ".so"))
        return library_communicates(path);
    const char *name = dwfl_module_addrname(module_of(trace, frame), trace->addresses[frame]);
    return name && after_prefix(name, "PMPI_");
}

/* Whether the file of a frame above the entry point has a frame below it too. */
static bool reenters(const trace_t *trace, size_t entry, size_t outer)
{
    const Dwfl_Module *module = module_of(trace, outer);
    const char *name = basename(path_of(trace, outer));
    if (module == module_of(trace, entry) || after_prefix(name, "libc.") ||
        after_prefix(name, "libc-") || after_prefix(name, "libpthread"))
        return false;
    for (size_t frame = 0; frame < entry; frame++)
        if (module_of(trace, frame) == module)
            return true;
    return false;
}

/* Whether MPI has called its caller or the main program back, as for a reduction of the user's. */
static bool is_in_callback(const trace_t *trace, size_t entry)
{
    return reenters(trace, entry, entry + 1) || reenters(trace, entry, trace->count - 1);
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
        return (site_t){.kind = trace->was_spared ? SITE_PROGRAM : SITE_UNKNOWN};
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
