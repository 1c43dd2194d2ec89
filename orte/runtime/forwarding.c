#include "orte/runtime/forwarding.h"

#include <unistd.h>

#include "opal/util/log.h"
#include "opal/util/text.h"

bool export_variable(strv_t *env, const char *spec, problem_t *problem)
{
    if (!*spec || *spec == '=')
        return refuse(problem, "-x needs the name of a variable, not \"%s\"", spec);
    if (strchr(spec, '=')) {
        strv_add(env, spec);
        return true;
    }
    strv_t found = {0};
    for (char **entry = environ; *entry; entry++)
        if (env_entry_matches(*entry, spec))
            strv_add(&found, *entry);
    if (found.count == 0 && !strchr(spec, '*'))
        log_notice("%s is not set, so it is not forwarded", spec);
    strv_extend(env, found.items);
    strv_clear(&found);
    return true;
}

/* Modules and images say where a library is installed under the same prefixes. */
static bool tells_of_installation(const char *entry)
{
    static const char *const endings[] = {
        "_ROOT=", "_HOME=", "_DIR=", "_VERSION=", "_INC=", "_LIB=", "_PREFIX="};
    size_t length = strcspn(entry, "=") + 1;
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        if (length >= strlen(endings[i]) &&
            after_prefix(entry + length - strlen(endings[i]), endings[i]))
            return true;
    return false;
}

bool variable_is_tuning(const char *entry)
{
    static const char *const tuning[] = {
        "OMP_*",  "GOMP_*", "KMP_*",   "MKL_*",     "OPENBLAS_*",   "BLIS_*",
        "UCX_*",  "UCC_*",  "HCOLL_*", "FI_*",      "PSM2_*",       "PSM3_*",
        "NCCL_*", "RCCL_*", "GLOO_*",  "HOROVOD_*", "TORCH_NCCL_*", "I_MPI_*",
        "MV2_*",  "MVP_*",  "MPICH_*", NULL};
    return env_entry_matches_any(entry, tuning) && !tells_of_installation(entry);
}
