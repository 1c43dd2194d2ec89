#include "opal/sys/on_demand.h"

#include <dlfcn.h>
#include <stdio.h>
#include <unistd.h>

#include "opal/util/log.h"
#include "opal/util/problem.h"

static void *insist(void *found)
{
    if (found)
        return found;
    fprintf(stderr, "%s: cannot load %s; install it on this host\n", log_program(), dlerror());
    _exit(STATUS_RUNTIME);
}

void *on_demand_open(const char *soname)
{
    return insist(dlopen(soname, RTLD_LAZY | RTLD_LOCAL));
}

void *on_demand_find(void *library, const char *name)
{
    return insist(dlsym(library, name));
}
