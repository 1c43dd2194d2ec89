#include "orte/libraries/waits.h"

#include "opal/util/text.h"

bool library_is_mpi(const char *path)
{
    static const char *const names[] = {
        "libmpi.*",      "libmpi_mpifh.*", "libmpi_usempi*", "libmpi_cxx.*",
        "libmpi_java.*", "libmpi_abi.*",   "libmpi_ilp64.*", "libmpi_cray*",
        "libmpi_gnu*",   "libmpi_intel*",  "libmpich*",      "libmpifort*",
        "libmpicxx*",    "libpmix.*",      "liboshmem.*",    NULL};
    return env_entry_matches_any(basename(path), names);
}

bool library_communicates(const char *path)
{
    static const char *const names[] = {
        "libopen-pal.*", "libopen-rte.*",       "libucs.*", "libucp.*", "libfabric.*",
        "libpsm2.*",     "libpsm_infinipath.*", NULL};
    return library_is_mpi(path) || env_entry_matches_any(basename(path), names);
}

bool library_drives_gpus(const char *path)
{
    static const char *const names[] = {"libcuda.*",  "libcudart*",  "libnccl.*", "librccl.*",
                                        "libamdhip*", "libhsa-run*", "libze_*",   NULL};
    return env_entry_matches_any(basename(path), names);
}

bool stack_waits_for_ranks(const char *stack)
{
    strv_t frames = strv_split(stack, "\n");
    bool waits = false;
    for (size_t i = 0; i < frames.count && *frames.items[i] != '\t' && !waits; i++) {
        char *rest = frames.items[i];
        const char *function = strsep(&rest, "\t"), *library = rest ? strsep(&rest, "\t") : "";
        waits = after_prefix(function, "MPI_") || library_is_mpi(library) ||
                after_prefix(function, "c10d::") || after_prefix(function, "gloo::");
    }
    strv_clear(&frames);
    return waits;
}

bool thread_is_a_librarys(const char *name)
{
    static const char *const names[] = {"gloo_*",    "pt_gloo_*",  "pt_tcpstore*",
                                        "pt_nccl_*", "jemalloc_*", NULL};
    return env_entry_matches_any(name, names);
}

bool thread_only_serves(const char *name)
{
    return after_prefix(name, "pt_data_") != NULL;
}
