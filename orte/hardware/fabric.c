#include "orte/hardware/fabric.h"

#include <glob.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "opal/sys/files.h"
#include "opal/util/text.h"

#define RDMA_FOLDER "/sys/class/infiniband/"

static bool any_file_matches(const char *pattern)
{
    glob_t found = {0};
    int status = glob(pattern, GLOB_BRACE | GLOB_NOSORT, NULL, &found);
    globfree(&found);
    return status != GLOB_NOMATCH;
}

bool fabric_is_present(void)
{
    /* Verbs (InfiniBand, RoCE, EFA, usNIC), TrueScale, Omni-Path, Slingshot, Aries, BXI, and GPUs.
     */
    return fabric_has_rdma_device() ||
           any_file_matches("/dev/{infiniband,ipath*,hfi1*,cxi*,kgni*,bxi*,nvidiactl,kfd,accel}");
}

bool fabric_has_rdma_device(void)
{
    return any_file_matches(RDMA_FOLDER "*");
}

/* Empty if it cannot be read. Caller frees. */
static char *read_attribute(const char *port, const char *name)
{
    char *path = xasprintf("%s/%s", port, name), *text = file_read(path, NULL);
    free(path);
    return text ? text : xstrdup("");
}

rdma_port_t *fabric_list_active_ports(size_t *count)
{
    rdma_port_t *ports = NULL;
    glob_t found = {0};
    *count = 0;
    glob(RDMA_FOLDER "*/ports/*", 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const char *folder = found.gl_pathv[i], *device = after_prefix(folder, RDMA_FOLDER);
        char *state = read_attribute(folder, "state"), *rate = read_attribute(folder, "rate"),
             *layer = read_attribute(folder, "link_layer");
        /* EFA's layer is "Unknown". UCX has no events for it, so it could not wake a daemon. */
        if (strstr(state, "ACTIVE") && !after_prefix(layer, "Unknown")) {
            rdma_port_t *port = APPEND(ports, *count);
            snprintf(port->name, sizeof port->name, "%.*s:%s", (int) strcspn(device, "/"), device,
                     basename(device));
            port->is_ethernet = after_prefix(layer, "Ethernet") != NULL;
            port->gbits = strtod(rate, NULL);
        }
        free(state);
        free(rate);
        free(layer);
    }
    globfree(&found);
    return ports;
}

void fabric_raise_lock_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_MEMLOCK, &limit) == 0)
        setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

/* The kernel applies the same rule to a locked mapping as to RDMA. One that cannot be read or
 * written takes no memory. */
bool fabric_may_lock(size_t bytes)
{
    void *mapping = mmap(NULL, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_LOCKED, -1, 0);
    return mapping != MAP_FAILED && munmap(mapping, bytes) == 0;
}
