#include "orte/mca/dataplane/base/ucx_settings.h"

#include <fnmatch.h>
#include <netinet/in.h>
#include <unistd.h>

#include "opal/mca/params.h"
#include "opal/util/text.h"
#include "orte/hardware/fabric.h"
#include "orte/mca/dataplane/base/ucx_switches.h"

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
    {"UCX_IB_SEG_SIZE", "4160"},
    {"UCX_PROTO_ENABLE", "n"},
    /* And the same form of address. */
    {"UCX_UNIFIED_MODE", "n"},
    {"UCX_ADDRESS_VERSION", "v1"},
    /* UCX's own queues are sized for ranks, and would pin 57 MB. */
    {"UCX_IB_RX_QUEUE_LEN", "128"},
    {"UCX_IB_RX_BUFS_GROW", "48"},
    {"UCX_IB_TX_QUEUE_LEN", "128"},
    {"UCX_IB_TX_BUFS_GROW", "32"},
    {"UCX_IB_ALLOC", "mmap"},
    /* UCX aborts if a pool of send buffers runs out, so they are bounded by what may be on its way.
     */
    {"UCX_RC_TX_CQ_LEN", "256"},
    /* A frozen peer must not take all the send buffers. Nor must idle ones, by sends that have
     * asked for no completion. */
    {"UCX_RC_FC_WND_SIZE", "32"},
    {"UCX_UD_MAX_WINDOW", "17"},
    {"UCX_RC_TX_CQ_MODERATION", "0"},
};

/* Settings for the ranks' buffers. One that names a single transport would beat ours. */
static const char for_ranks_only[] = "UCX_*@(_QUEUE_LEN*|_SEG_SIZE|_BUFS*|_GROW_FACTOR|_CQ_LEN|_CQ_"
                                     "MODERATION|_WND_SIZE|_MAX_WINDOW|_ALLOC|_TM_ENABLE)=*";

static bool is_installed(void)
{
    return params_find("dataplane_ucx_tcp") != NULL;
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
                  "dataplane_ucx_port_range must be rising port numbers such as 21000-21099, not "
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

strv_t ucx_select_variables(const strv_t *forwarded)
{
    return env_select(forwarded, (const char *[]){"UCX_*", NULL});
}

static void adopt_variables(const strv_t *selected)
{
    strv_t all = {0};
    strv_extend(&all, environ);
    env_inherit(&all, selected);
    for (size_t i = 0; i < all.count; i++) {
        char *name = all.items[i], *equals = strchr(name, '=');
        if (!equals || !after_prefix(name, "UCX_"))
            continue;
        bool is_for_ranks = fnmatch(for_ranks_only, name, FNM_EXTMATCH) == 0;
        *equals = '\0';
        (void) (is_for_ranks ? unsetenv(name) : setenv(name, equals + 1, false));
    }
    strv_clear(&all);
}

/* Once the verbs module is loaded, UCX opens every RDMA device, even for TCP. */
static bool may_use_rdma(void)
{
    return !ucx_keeps_off_verbs(ucx_read_switches()) && fabric_has_rdma_device() &&
           fabric_may_lock(UCX_LOCKED_BYTES_PER_PORT);
}

void ucx_tune_this_process(const strv_t *selected)
{
    if (!is_installed())
        return;
    adopt_variables(selected);
    for (size_t i = 0; i < COUNT_OF(tuning); i++)
        setenv(tuning[i][0], tuning[i][1], true);
    set_port_range();
    setenv("UCX_MODULES", may_use_rdma() ? "ib,mlx5" : "none", true);
}

void ucx_add_rank_settings(const strv_t *user_env, strv_t *env)
{
    const char *own = env_get(user_env, "UCX_TLS"), *given = own && *own ? own : "all";
    char *list = ucx_apply_switches(ucx_read_switches(), given);
    if (!same_text(list, given))
        env_set(env, "UCX_TLS", list);
    free(list);
    const char *devices = env_get(user_env, "UCX_NET_DEVICES");
    if (ucx_keeps_off_verbs(ucx_read_switches()) && devices && ucx_names_only_rdma_ports(devices))
        env_set(env, "UCX_NET_DEVICES", "all");
    if (is_installed() && param_bool("dataplane_ucx_rdmacm"))
        env_set(env, "UCX_SOCKADDR_TLS_PRIORITY", "rdmacm");
}
