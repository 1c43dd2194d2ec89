#include "orte/pmi/contact.h"

#include <unistd.h>

#include "opal/util/text.h"
#include "orte/net/network.h"

/* Versions of libpmix differ in whether they keep the domain. */
static strv_t list_paths(const char *folder, uint32_t pid)
{
    const char *host = network_host_name();
    strv_t paths = {0};
    strv_addf(&paths, "%s/pmix.%s.tool.%u", folder, host, pid);
    if (strchr(host, '.'))
        strv_addf(&paths, "%s/pmix.%.*s.tool.%u", folder, (int) strcspn(host, "."), host, pid);
    return paths;
}

/* A tool may be waiting for the file, so it appears only when it is whole. */
void contact_write(const char *folder, uint32_t pid, const char *uri)
{
    strv_t paths = list_paths(folder, pid);
    char *unfinished = xasprintf("%s/contact.%u", folder, pid);
    for (size_t i = 0; i < paths.count; i++) {
        FILE *file = fopen(unfinished, "we");
        if (!file)
            continue;
        fprintf(file, "%s\n%s\n%u\n%u:%u\n", uri, ROLLCALL_PMIX_VERSION, pid, geteuid(), getegid());
        if (fclose(file) != 0 || rename(unfinished, paths.items[i]) != 0)
            unlink(unfinished);
    }
    free(unfinished);
    strv_clear(&paths);
}

void contact_remove(const char *folder, uint32_t pid)
{
    strv_t paths = list_paths(folder, pid);
    for (size_t i = 0; i < paths.count; i++)
        unlink(paths.items[i]);
    strv_clear(&paths);
}

char *contact_uri(const pmi_host_t *host, unsigned port)
{
    return xasprintf(NSPACE_FORMAT ".%u;tcp4://127.0.0.1:%u", host->fleet->id.text, 0U, host->self,
                     port);
}
