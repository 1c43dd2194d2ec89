#include "orte/mca/dataplane/base/ucx_settings.h"

#include <glob.h>
#include <netinet/in.h>
#include <unistd.h>

#include "opal/mca/params.h"
#include "opal/util/log.h"
#include "opal/util/text.h"

static const struct {
    const char *param;
    const char *transport;
    bool ranks_only;
} switches[] = {
    {"dataplane_ucx_tcp", "tcp", false},
    {"dataplane_ucx_infiniband", "ib", false},
    {"dataplane_ucx_rdmacm", "ib", false}, /* a way to connect over verbs, not a transport itself */
    {"dataplane_ucx_cuda_copy", "cuda_copy", true},
    {"dataplane_ucx_nvlink", "cuda_ipc", true},
};

static const char *const tuning[][2] = {
    /* Leave the process alone: no patching of munmap, no signal handlers, no file system. */
    {"UCX_MEM_EVENTS", "n"},
    {"UCX_HANDLE_ERRORS", "none"},
    {"UCX_ERROR_SIGNALS", ""},
    {"UCX_DEBUG_SIGNO", "0"},
    {"UCX_VFS_ENABLE", "n"},
    {"UCX_WARN_UNUSED_ENV_VARS", "n"}, /* versions differ in what they know */
    {"UCX_TCP_CONN_NB", "y"},          /* or a silent host blocks the loop */
    {"UCX_TCP_BRIDGE_ENABLE", "y"},
    /* The base watches links itself. UCX's own way adds handshakes, and 1.13 aborts if a peer
     * dies during one. */
    {"UCX_KEEPALIVE_INTERVAL", "inf"},
    {"UCX_RESOLVE_REMOTE_EP_ID", "n"},
    /* Both ends must have the same segment sizes, whatever the user has set for the ranks. */
    {"UCX_TCP_TX_SEG_SIZE", "256k"},
    {"UCX_TCP_RX_SEG_SIZE", "256k"},
    {"UCX_RNDV_THRESH", "256k"},
    {"UCX_PROTO_ENABLE", "n"},
    /* And the same form of address. */
    {"UCX_UNIFIED_MODE", "n"},
    {"UCX_ADDRESS_VERSION", "v1"},
};

static bool is_installed(void)
{
    return params_find("dataplane_ucx_tcp") != NULL;
}

static strv_t chosen_transports(bool for_ranks)
{
    strv_t list = {0};
    for (size_t i = 0; i < COUNT_OF(switches); i++)
        if (param_bool(switches[i].param) && (for_ranks || !switches[i].ranks_only) &&
            !strv_contains(&list, switches[i].transport))
            strv_add(&list, switches[i].transport);
    return list;
}

static bool parse_port_range(uint32_t *low, uint32_t *high)
{
    char *text = xstrdup(param_text("dataplane_ucx_port_range")), *dash = strchr(text, '-');
    if (dash)
        *dash = '\0';
    bool ok = parse_count(text, 1, UINT16_MAX, low) &&
              parse_count(dash ? dash + 1 : text, *low, UINT16_MAX, high);
    free(text);
    return ok;
}

bool ucx_check_settings(problem_t *problem)
{
    uint32_t low, high;
    return !is_installed() || !*param_text("dataplane_ucx_port_range") ||
           parse_port_range(&low, &high) ||
           refuse(problem,
                  "dataplane_ucx_port_range must be rising port numbers such as 41000-41099, not "
                  "\"%s\"",
                  param_text("dataplane_ucx_port_range"));
}

static bool is_port_free(uint32_t port)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons((uint16_t) port)};
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    bool is_free = bind(fd, (struct sockaddr *) &address, sizeof address) == 0;
    close(fd);
    return is_free;
}

/* Some versions of UCX try a range of busy ports for ever. They give up on a single one. */
static void set_port_range(void)
{
    uint32_t low, high;
    unsetenv("UCX_TCP_PORT_RANGE");
    if (!parse_port_range(&low, &high))
        return;
    while (low < high && !is_port_free(low))
        low++;
    char range[32];
    snprintf(range, sizeof range, low < high ? "%u-%u" : "%u", low, high);
    setenv("UCX_TCP_PORT_RANGE", range, true);
}

/* As "mlx5_0:1". */
static strv_t rdma_ports(void)
{
    static const char folder[] = "/sys/class/infiniband/";
    strv_t ports = {0};
    glob_t found = {0};
    glob("/sys/class/infiniband/*/ports/*", 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const char *device = found.gl_pathv[i] + strlen(folder);
        strv_addf(&ports, "%.*s:%s", (int) strcspn(device, "/"), device, basename(device));
    }
    globfree(&found);
    return ports;
}

static void set_list(const char *variable, strv_t *list, const char *if_empty)
{
    char *text = strv_join(list, ",");
    setenv(variable, *text ? text : if_empty, true);
    free(text);
    strv_clear(list);
}

void ucx_tune_this_process(const char *interface)
{
    if (!is_installed())
        return;
    for (size_t i = 0; i < COUNT_OF(tuning); i++)
        setenv(tuning[i][0], tuning[i][1], true);
    set_port_range();
    strv_t transports = chosen_transports(false), devices = rdma_ports();
    bool has_rdma = devices.count > 0;
    if (!has_rdma && strv_contains(&transports, "ib"))
        log_notice("dataplane_ucx_infiniband or dataplane_ucx_rdmacm is set, but this host has no "
                   "RDMA device");
    setenv("UCX_MODULES", has_rdma ? "ib,mlx5,efa,rdmacm" : "none", true);
    set_list("UCX_TLS", &transports, has_rdma ? "^sm,self" : "tcp");
    if (*param_text("dataplane_ucx_net_devices") || !interface)
        strv_clear(&devices);
    if (*param_text("dataplane_ucx_net_devices") || interface)
        strv_add(&devices, *param_text("dataplane_ucx_net_devices")
                               ? param_text("dataplane_ucx_net_devices")
                               : interface);
    set_list("UCX_NET_DEVICES", &devices, "all");
}

void ucx_add_rank_settings(const strv_t *user_env, strv_t *env)
{
    strv_t transports = is_installed() ? chosen_transports(true) : (strv_t){0};
    if (transports.count == 0)
        return;
    strv_extend(&transports, (char *[]){"sm", "self", NULL}); /* ranks also talk within a host */
    char *list = strv_join(&transports, ",");
    env_default(env, "UCX_TLS", env_get(user_env, "UCX_TLS") ? env_get(user_env, "UCX_TLS") : list);
    if (param_bool("dataplane_ucx_rdmacm") && !env_get(user_env, "UCX_SOCKADDR_TLS_PRIORITY"))
        env_default(env, "UCX_SOCKADDR_TLS_PRIORITY", "rdmacm");
    free(list);
    strv_clear(&transports);
}
