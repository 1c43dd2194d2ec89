#include "orte/platform/host.h"

#include "opal/util/containers.h"
#include "opal/util/log.h"
#include "orte/hardware/fabric.h"
#include "orte/hooks/hooks.h"
#include "orte/iof/stdin_passing.h"
#include "orte/mca/dataplane/base/ucx_settings.h"
#include "orte/mca/grpcomm/base/compression.h"
#include "orte/net/network.h"
#include "orte/odls/cleaner.h"
#include "orte/odls/descendants.h"
#include "orte/odls/strays.h"

#include <fcntl.h>
#include <malloc.h>
#include <poll.h>
#include <pwd.h>
#include <unistd.h>

enum { KEPT_HEAP_BYTES = 4 << 20 };

/* The environment and stdin that the head has handed over for a job whose launch is on its way. */
typedef struct handover {
    uint32_t job;
    strv_t env;
    int input;
    struct handover *prev, *next;
} handover_t;

struct platform {
    loop_t *loop;
    fleet_t *fleet;
    uint32_t self;
    const strv_t *env;
    overlay_t *overlay;
    pid_t cleaner; /* 0 if a supervisor or mpirun does its work */
    int stdin_listener;
    int agent_input; /* or -1 */
    handover_t *handovers;
    uint32_t rank_count;
    topology_t *topology;
    gpus_t gpus;
    strays_t strays;
    bool is_tuned;
    char *interface;
};

void platform_block_signals(void)
{
    sigset_t blocked = signals_catchable(false);
    sigdelset(&blocked, SIGTERM);
    sigdelset(&blocked, SIGINT);
    sigprocmask(SIG_BLOCK, &blocked, NULL);
}

/* libpmix, in the daemon and in the ranks, crashes if it finds no home folder at all. So a missing
 * HOME is filled in. The name service is asked only here, before any loop runs. */
static void ensure_home(strv_t *env)
{
    if (env_get(env, "HOME"))
        return;
    const struct passwd *account = getpwuid(geteuid());
    env_set(env, "HOME", account ? account->pw_dir : "/");
    setenv("HOME", env_get(env, "HOME"), true);
}

strv_t platform_prepare_process(void)
{
    strv_t env = {0};
    strv_extend(&env, environ);
    ensure_home(&env);
    /* hwloc's plugins load GPU and XML libraries, for 6 ms. */
    setenv("HWLOC_PLUGINS_PATH", "/dev/null", false);
    /* A nested launch is no client of the outer one. */
    unsetenv("PMIX_NAMESPACE");
    unsetenv("PMIX_RANK");
    unsetenv("PMIX_LAUNCHER_RNDZ_URI");
    /* Every fence would otherwise give memory back to the kernel, and fault it in again. */
    mallopt(M_TRIM_THRESHOLD, KEPT_HEAP_BYTES);
    mallopt(M_MMAP_THRESHOLD, KEPT_HEAP_BYTES / 2);
    mallopt(M_MXFAST, 0);    /* and would merge its many small blocks on freeing its large one */
    mallopt(M_ARENA_MAX, 1); /* that of a second thread would grow by a system call for each page */
    signal(SIGXFSZ, SIG_IGN);
    fabric_raise_lock_limit();
    return env;
}

void platform_exit_process(int status)
{
    FOR_EACH_HOOKS (hooks, daemon_hooks)
        if (hooks->before_exit)
            hooks->before_exit();
#ifdef ROLLCALL_INSTRUMENTED /* the leak check and coverage counts are destructors too */
    if (!calls_are_running())
        exit(status);
#endif
    _exit(status);
}

/* For when a later load could stop the loop. A folder on LD_LIBRARY_PATH may hang during the life
 * of standing daemons, and UCX holds the dynamic linker's lock while it loads a module. */
static void load_libraries_now(void)
{
    hardware_load_hwloc();
    compression_load_lz4();
}

platform_t *platform_create(loop_t *loop, fleet_t *fleet, uint32_t self, const strv_t *env)
{
    if (fleet->standing)
        load_libraries_now();
    bool takes_stdin = self != DAEMON_HEAD && self == fleet->launch_daemon;
    return xmemdup(&(platform_t){.loop = loop,
                                 .fleet = fleet,
                                 .self = self,
                                 .env = env,
                                 .stdin_listener = takes_stdin ? stdin_listen(&fleet->id) : -1,
                                 .agent_input = -1},
                   sizeof(platform_t));
}

loop_t *platform_loop(const platform_t *platform)
{
    return platform->loop;
}

const scheduler_t *platform_scheduler(const platform_t *platform)
{
    return scheduler_named(platform->fleet->scheduler);
}

static void send_to_head(void *overlay, const char *line)
{
    overlay_tell_head(overlay, &(message_t){.type = MSG_LOG, .text = line});
}

/* A real fault kills the process although its signal is blocked. */
void platform_attach(platform_t *platform, overlay_t *overlay, const platform_handlers_t *handlers,
                     void *context)
{
    bool has_scheduler = platform_scheduler(platform) != NULL;
    platform->overlay = overlay;
    bool keeps_session = has_scheduler && platform_scheduler(platform)->tracks_sessions;
    if (keeps_session)
        children_keep_session();
    /* It is also the witness of what a scheduler sends to all of a job's processes. */
    if (keeps_session ||
        (platform->self == DAEMON_HEAD ? platform->fleet->standing
                                       : platform->fleet->daemons.lack_supervisors))
        platform->cleaner = cleaner_start();
    sigset_t numbers = signals_catchable(has_scheduler);
    loop_on_signals(platform->loop, &numbers, handlers->signalled, context);
    children_init(platform->loop, handlers->stray_exited, context);
    if (platform->self != DAEMON_HEAD)
        log_set_sink(send_to_head, overlay);
}

void platform_detach(platform_t *platform, const char *why)
{
    log_set_sink(NULL, NULL);
    if (why && platform->fleet->daemons.have_own_stderr)
        log_notice("lost mpirun: %s", why);
}

dialer_t *platform_dial(platform_t *platform, uint32_t ancestor, double seconds, dialed_fn *dialed,
                        void *context)
{
    const fleet_t *fleet = platform->fleet;
    uint32_t depth = tree_depth(tree_of(fleet), ancestor);
    strv_t endpoints =
        strv_split(depth < fleet->ancestors.count ? fleet->ancestors.items[depth] : "", " ");
    dialer_t *dialer = dial(platform->loop,
                            &(dial_options_t){.endpoints = &endpoints,
                                              .secret = &fleet->key,
                                              .daemon = platform->self,
                                              .is_reconnecting = true,
                                              .seconds = seconds},
                            dialed, context);
    strv_clear(&endpoints);
    return dialer;
}

void platform_cancel_dial(platform_t *platform, dialer_t *dialer)
{
    dial_cancel(dialer);
}

void platform_watch_agent(platform_t *platform, int input)
{
    platform->agent_input = input;
}

bool platform_agent_has_gone(const platform_t *platform)
{
    return poll(&(struct pollfd){.fd = platform->agent_input, .events = POLLRDHUP}, 1, 0) > 0;
}

launcher_t *platform_launch_children(platform_t *platform, const launcher_handlers_t *handlers,
                                     void *context)
{
    return launcher_create(platform->loop, platform->fleet, platform->self, platform->env, handlers,
                           context);
}

pmi_t *platform_serve_pmi(platform_t *platform, const pmi_host_t *host)
{
    return pmi_create(host, env_get(platform->env, "TMPDIR"));
}

bool platform_load_algorithm(platform_t *platform, const char *names, grpcomm_choice_t *choice,
                             problem_t *problem)
{
    return grpcomm_choice_load_named(names, choice, problem);
}

/* UCX reads its variables as it is loaded, and on threads. Adding a variable may move the whole
 * environment, so libpmix's get their places now, and only their values later. */
void platform_prepare_for_threads(platform_t *platform)
{
    if (platform->is_tuned || platform->fleet->size == 1)
        return;
    platform->is_tuned = true;
    load_libraries_now();
    ucx_tune_this_process(&platform->fleet->ucx_variables);
    setenv("PMIX_MCA_gds", "", false);
    setenv("PMIX_MCA_psec", "", false);
}

transport_choice_t platform_choose_transport(platform_t *platform, problem_t *problem)
{
    platform_prepare_for_threads(platform);
    uint32_t neighbour = platform->self == DAEMON_HEAD ? 1 : overlay_parent(platform->overlay);
    const link_t *link = neighbours_link(overlay_neighbours(platform->overlay), neighbour);
    transport_choice_t choice = transport_choose(platform->fleet->params.dataplane, problem);
    choice.interface = platform->interface = link ? network_interface_of(link_fd(link)) : NULL;
    return choice;
}

/* Only a daemon that the scheduler has started has its own host's variables. */
char *platform_switch_name(const platform_t *platform)
{
    const scheduler_t *scheduler =
        platform->fleet->daemons.are_tasks ? platform_scheduler(platform) : NULL;
    return scheduler && scheduler->switch_name && platform->self != DAEMON_HEAD
               ? scheduler->switch_name(platform->env)
               : NULL;
}

static const strv_t *gpu_environment(const platform_t *platform, const survey_t *survey)
{
    if (survey->gpu_overrides.count > 0)
        return &survey->gpu_overrides;
    return platform->self == platform->fleet->launch_daemon ? &survey->launch_host_env
                                                            : platform->env;
}

void platform_survey(platform_t *platform, const survey_t *survey, survey_answer_t *answer)
{
    bool with_gpus = survey->detail == DETAIL_GPUS;
    if (!platform->topology || with_gpus) {
        topology_destroy(platform->topology);
        platform->topology = topology_of_this_host(with_gpus);
    }
    if (!platform->topology)
        return;
    if (with_gpus) {
        gpus_clear(&platform->gpus);
        platform->gpus =
            gpus_find(gpu_environment(platform, survey),
                      platform->fleet->hosts[platform->self].gpus, platform->topology->hwloc);
    }
    packer_t gpus = {0};
    gpus_pack(&gpus, &platform->gpus);
    uint64_t signature = topology_signature(platform->topology);
    *APPEND(answer->topologies, answer->topology_count) =
        (surveyed_topology_t){signature, hardware_to_xml(platform->topology->hwloc)};
    *APPEND(answer->hosts, answer->host_count) = (surveyed_host_t){
        .daemon = platform->self, .signature = signature, .gpus = packer_finish(&gpus)};
}

/* The topology is read only if the answer depends on it. */
bool platform_is_crowded_by(platform_t *platform, uint32_t ranks)
{
    ranks += platform->rank_count;
    uint32_t cores = ranks < 2 ? 1 : hardware_count_cores_quickly();
    if (cores > 0)
        return ranks > cores;
    platform->topology = platform->topology ? platform->topology : topology_of_this_host(false);
    return platform->topology && ranks > platform->topology->counts[LEVEL_CORE];
}

const strv_t *platform_environment(const platform_t *platform)
{
    return platform->env;
}

usage_t platform_measure(platform_t *platform, uint32_t pid)
{
    return descendants_measure((pid_t) pid);
}

/* A process that the scheduler did not start gets its signals only if it signals all descendants.
 */
bool platform_descendants_have_had(platform_t *platform, int number)
{
    bool is_task = platform->fleet->daemons.are_tasks && platform->self != DAEMON_HEAD;
    bool shares_session =
        platform_scheduler(platform) && platform_scheduler(platform)->tracks_sessions;
    return !(is_task || shares_session) || cleaner_has_had(platform->cleaner, number);
}

size_t platform_signal_strays(platform_t *platform, int number)
{
    return strays_signal(&platform->strays, number);
}

static handover_t *handover_for(platform_t *platform, uint32_t job)
{
    handover_t *handover;
    DL_SEARCH_SCALAR(platform->handovers, handover, job, job);
    if (!handover) {
        handover = xmemdup(&(handover_t){.job = job, .input = -1}, sizeof *handover);
        DL_APPEND(platform->handovers, handover);
    }
    return handover;
}

void platform_lend_environment(platform_t *platform, uint32_t job, const strv_t *env)
{
    strv_extend(&handover_for(platform, job)->env, env->items);
}

bool platform_lend_stdin(platform_t *platform, uint32_t job, int input)
{
    if (platform->fleet->launch_daemon != DAEMON_HEAD)
        return stdin_send(&platform->fleet->id, input);
    handover_for(platform, job)->input = fcntl(input, F_DUPFD_CLOEXEC, 0);
    return true;
}

host_share_t platform_admit_job(platform_t *platform, const job_t *job)
{
    handover_t *handover = handover_for(platform, job->id);
    host_share_t share = {.overlay = platform->overlay,
                          .gpus = &platform->gpus,
                          .home = env_get(platform->env, "HOME"),
                          .env = handover->env,
                          .input = handover->input};
    DL_DELETE(platform->handovers, handover);
    free(handover);
    if (platform->self != DAEMON_HEAD)
        strv_extend(&share.env, platform->env->items);
    env_default(&share.env, "HOME", share.home ? share.home : "/");
    if (platform->stdin_listener >= 0 && job->options.stdin_inherited)
        share.input = stdin_receive(platform->stdin_listener);
    platform->rank_count += roster_count(&job->roster, platform->self);
    return share;
}

void platform_release_job(platform_t *platform, const job_t *job, host_share_t *share)
{
    platform->rank_count -= roster_count(&job->roster, platform->self);
    strv_clear(&share->env);
    fd_close_later(&share->input);
}

uint32_t platform_rank_count(const platform_t *platform)
{
    return platform->rank_count;
}
