#include "orte/mca/dataplane/base/ucx_switches.h"

#include "opal/mca/params.h"
#include "opal/util/text.h"

static const char *const verbs[] = {"ib", "rc*", "ud*", "dc*", "srd", "gga*", NULL};

ucx_switches_t ucx_read_switches(void)
{
    if (!params_find("dataplane_ucx_tcp"))
        return (ucx_switches_t){0};
    bool nvlink = param_bool("dataplane_ucx_nvlink");
    return (ucx_switches_t){
        .tcp = param_bool("dataplane_ucx_tcp"),
        .verbs = param_bool("dataplane_ucx_infiniband") || param_bool("dataplane_ucx_rdmacm"),
        .cuda_copy =
            nvlink ||
            param_bool("dataplane_ucx_cuda_copy"), /* only it tells a GPU's buffers apart */
        .cuda_ipc = nvlink};
}

/* A backslash before a name says that it is no alias. */
static void remove_matching(strv_t *names, const char *const *patterns)
{
    strv_t kept = {0};
    for (size_t i = 0; i < names->count; i++)
        if (!env_entry_matches_any(names->items[i] + (*names->items[i] == '\\'), patterns))
            strv_add(&kept, names->items[i]);
    strv_clear(names);
    *names = kept;
}

static void set_listed(strv_t *names, const char *name, const char *const *patterns, bool is_listed)
{
    remove_matching(names, patterns);
    if (is_listed)
        strv_add(names, name);
}

bool ucx_list_has_verbs(const char *list)
{
    bool excludes = *list == '^';
    strv_t names = strv_split(list + excludes, ",");
    bool bars_all =
        strv_contains(&names, "ib") || (strv_contains(&names, "rc") && strv_contains(&names, "ud"));
    size_t count = names.count;
    remove_matching(&names, verbs);
    bool has_any = excludes ? !bars_all : names.count < count || strv_contains(&names, "all");
    strv_clear(&names);
    return has_any;
}

bool ucx_names_only_rdma_ports(const char *devices)
{
    strv_t names = strv_split(devices, ", ");
    bool are_all = names.count > 0 && *devices != '^';
    for (size_t i = 0; i < names.count; i++)
        are_all &= strchr(names.items[i], ':') != NULL;
    strv_clear(&names);
    return are_all;
}

char *ucx_apply_switches(ucx_switches_t switches, const char *list)
{
    bool is_all = same_text(list, "all") || !*list, excludes = is_all || *list == '^';
    strv_t names = strv_split(is_all ? "" : list + excludes, ",");
    if (excludes && switches.cuda_copy && strv_contains(&names, "cuda")) {
        set_listed(&names, "gdr_copy", (const char *[]){"cuda", "gdr_copy", NULL}, true);
        strv_add(&names, "cuda_ipc");
    }
    if (switches.tcp)
        set_listed(&names, "tcp", (const char *[]){"tcp", NULL}, !excludes);
    if (switches.tcp || switches.verbs)
        set_listed(&names, "ib", verbs, switches.verbs != excludes);
    if (switches.cuda_copy)
        set_listed(&names, "cuda_copy", (const char *[]){"cuda_copy", NULL}, !excludes);
    if (switches.cuda_ipc)
        set_listed(&names, "cuda_ipc", (const char *[]){"cuda_ipc", NULL}, !excludes);
    char *joined = strv_join(&names, ",");
    char *result = names.count ? xasprintf("%s%s", excludes ? "^" : "", joined) : xstrdup("all");
    free(joined);
    strv_clear(&names);
    return result;
}
