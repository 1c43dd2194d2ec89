#include "orte/odls/limits.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/resource.h>

#include "opal/util/strv.h"

static uint64_t choose(int resource, const uint64_t *wanted, const char *name, char option,
                       strv_t *warnings)
{
    struct rlimit own;
    getrlimit(resource, &own);
    if (!wanted || *wanted <= own.rlim_max)
        return wanted ? *wanted : own.rlim_cur;
    char asked[32] = "unlimited";
    if (*wanted != RLIM_INFINITY)
        snprintf(asked, sizeof asked, "%" PRIu64 " kB", *wanted / 1024);
    strv_addf(warnings,
              "ranks get a %s limit of %" PRIu64
              " kB, and not mpirun's (%s), since that is the hard limit there (ulimit -H%c)",
              name, (uint64_t) own.rlim_max / 1024, asked, option);
    return own.rlim_max;
}

soft_limits_t limits_for_ranks(const job_options_t *options, strv_t *warnings)
{
    const soft_limits_t *wanted = options->params.odls_propagate_limits ? &options->limits : NULL;
    return (soft_limits_t){
        .core = choose(RLIMIT_CORE, wanted ? &wanted->core : NULL, "core size", 'c', warnings),
        .stack = choose(RLIMIT_STACK, wanted ? &wanted->stack : NULL, "stack size", 's', warnings)};
}
