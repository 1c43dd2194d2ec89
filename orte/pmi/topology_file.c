#include "orte/pmi/topology_file.h"

#include <unistd.h>

#include "opal/util/text.h"
#include "orte/hardware/fabric.h"
#include "orte/hardware/topology.h"
#include "orte/pmi/folder.h"

const char *topology_file_get(const char *tmpdir)
{
    static char *path;
    if (path && access(path, R_OK) == 0) /* a cleaner of /tmp may have been by */
        return path;
    const char *folder = folder_get(tmpdir, &(problem_t){0});
    hwloc_topology_t hwloc = hardware_discover(fabric_is_present());
    if (!folder || !hwloc)
        return NULL;
    free(path);
    path = xasprintf("%s/topology.xml", folder);
    if (hwloc_topology_export_xml(hwloc, path, 0) == 0)
        return path;
    unlink(path);
    return NULL;
}
