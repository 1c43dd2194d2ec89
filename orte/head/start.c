/* From a plan to a running head: chooses the components, describes the fleet, and forks. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "opal/mca/components.h"
#include "opal/mca/params.h"
#include "opal/util/children.h"
#include "opal/util/files.h"
#include "opal/util/log.h"
#include "orte/head/state.h"
#include "orte/mca/dataplane/base/ucx_settings.h"
#include "orte/mca/grpcomm/base/choice.h"
#include "orte/mca/plm/base/plm.h"
#include "orte/oob/network.h"

static fleet_host_t describe_host(const host_entry_t *entry)
{
    fleet_host_t host = {.name = xstrdup(entry->name), .port = entry->port};
    replace_text(&host.user, entry->user);
    replace_text(&host.gpus, entry->gpus);
    return host;
}

static uint32_t count_remote_hosts(const head_plan_t *plan)
{
    return plan->joiners + (uint32_t) plan->pool.hosts.count - (plan->pool.local != NULL);
}

/* Where the scheduler starts the daemons, the launch host's ranks get one too: only so do they run
 * in a job step, with its signals, accounting and network. */
static void number_hosts(head_t *head)
{
    const pool_t *pool = &head->plan->pool;
    fleet_t *fleet = &head->fleet;
    const host_entry_t *own = fleet->style == PLM_CENTRAL ? NULL : pool->local;
    uint32_t size = 1 + head->plan->joiners + (uint32_t) pool->hosts.count - (own != NULL);
    fleet->hosts = NEW_ARRAY(fleet_host_t, size);
    head->hosts = NEW_ARRAY(host_t, size);
    head->fill_order = NEW_ARRAY(uint32_t, size);
    for (uint32_t i = 0, next = 1; i < pool->hosts.count; i++) {
        const host_entry_t *entry = pool->hosts.items[i];
        uint32_t daemon = entry == own ? DAEMON_HEAD : next++;
        fleet->hosts[daemon] = describe_host(entry);
        fleet->launch_daemon = entry == pool->local ? daemon : fleet->launch_daemon;
        head->hosts[daemon].entry = entry;
        head->fill_order[i] = daemon;
    }
    if (own && own->slots == 0)
        head->hosts[DAEMON_HEAD].cores = hardware_count_cores_quickly();
    if (!own)
        fleet->hosts[DAEMON_HEAD].name = xstrdup(network_host_name());
    bool is_flat = head->plan->joiners > 0 || param_bool("plm_rsh_no_tree_spawn");
    fleet->tree = (tree_t){size, is_flat ? size : (uint32_t) param_int("routed_radix")};
}

static bool choose_grpcomm(fleet_t *fleet, problem_t *problem)
{
    selection_t selection;
    bool ok = components_select("grpcomm", &selection, problem) &&
              grpcomm_choice_load(selection.items[0], &(grpcomm_choice_t){0}, problem);
    if (ok)
        fleet->grpcomm = xstrdup(selection.items[0]->descriptor.name);
    free(selection.items);
    return ok;
}

/* A scheduler's launcher can reach only the hosts that the scheduler has given us. */
static bool suits(const plm_module_t *module, const head_plan_t *plan, bool named)
{
    if (module->style == PLM_EXTERNAL)
        return plan->joiners > 0;
    return named || ((!module->is_usable || module->is_usable()) &&
                     (module->style != PLM_CENTRAL || plan->pool.scheduler));
}

/* A job on the launch host alone can do without, as in a container that lacks the scheduler's
 * tools. */
static bool suits_launch_host(const plm_module_t *module)
{
    if (module->style != PLM_CENTRAL)
        return false;
    bool has_agent = child_program_exists(module->agent, getenv("PATH"));
    if (!has_agent)
        log_notice("%s is not on PATH, so the ranks run outside a job step, and miss the signals "
                   "that are sent to steps; --mca plm ssh does the same without this line",
                   module->agent);
    return has_agent;
}

static bool choose_plm(head_t *head, problem_t *problem)
{
    fleet_t *fleet = &head->fleet;
    bool is_remote = count_remote_hosts(head->plan) > 0;
    selection_t selection;
    bool ok = components_select("plm", &selection, problem);
    for (size_t i = 0; ok && i < selection.count && !fleet->plm && (is_remote || fleet->scheduler);
         i++) {
        const plm_module_t *module = component_load(selection.items[i], problem);
        if ((ok = module != NULL) &&
            suits(module, head->plan, selection.named && selection.count == 1) &&
            (is_remote || suits_launch_host(module))) {
            fleet->plm = xstrdup(selection.items[i]->descriptor.name);
            fleet->style = module->style;
        }
    }
    free(selection.items);
    return ok && (fleet->plm || !is_remote ||
                  refuse(problem,
                         "none of the plm components \"%s\" can start daemons here; leave plm "
                         "unset to use ssh or the scheduler",
                         param_text("plm")));
}

static bool check_dataplane(problem_t *problem)
{
    selection_t selection;
    bool ok = components_select("dataplane", &selection, problem) && ucx_check_settings(problem);
    free(selection.items);
    return ok;
}

static bool describe_fleet(head_t *head, problem_t *problem)
{
    fleet_t *fleet = &head->fleet;
    default_text(&fleet->scheduler, head->plan->pool.scheduler);
    if (!choose_plm(head, problem))
        return false;
    number_hosts(head);
    /* PORT is for daemons on other hosts to dial. With none, it stays the ranks' own. */
    if (count_remote_hosts(head->plan) == 0)
        params_set("oob_tcp_port", "0", SOURCE_FILE, problem);
    if (fleet->tree.size > 1 && sodium_init() < 0)
        return fail_with(problem, STATUS_RUNTIME, "libsodium cannot start");
    fleet->id = token_generate();
    fleet->secret = secret_generate();
    fleet->daemon_path = installed_path("bin/rollcalld");
    fleet->standing = head->plan->dvm_name != NULL;
    fleet->verbose = log_is_verbose();
    fleet->params = params_export();
    env_unset(&fleet->params, "oob_tcp_advertise"); /* it is this host's address */
    return (!head->plan->secret_file ||
            secret_read_file(head->plan->secret_file, &fleet->secret, problem)) &&
           choose_grpcomm(fleet, problem) && check_dataplane(problem) &&
           (fleet->tree.size == 1 || network_check_settings(&(uint16_t){0}, problem));
}

/* Its own session keeps the terminal's signals, and a kill of mpirun's process group, away. A
 * client's descriptors come through the socket, so none that was inherited is kept open. */
static int detach(int client, bool standing)
{
    setsid();
    prctl(PR_SET_NAME, "rollcalld");
    int null = open("/dev/null", O_RDWR);
    dup2(null, STDIN_FILENO);
    dup2(standing ? null : STDERR_FILENO, STDOUT_FILENO);
    dup2(STDOUT_FILENO, STDERR_FILENO);
    int kept = STDERR_FILENO + 1;
    if (client != kept)
        dup3(client, kept, O_CLOEXEC);
    closefrom(kept + 1);
    return kept;
}

/* A scheduler that signals mpirun's descendants would reach the agent, which passes some signals on
 * and ends the daemons for others. So the head is then nobody's descendant. */
static pid_t fork_orphan(const int ends[2])
{
    pid_t middle = fork(), pid = -1;
    if (middle == 0 && (pid = fork()) != 0)
        _exit(!write_fully(ends[1], &pid, sizeof pid));
    if (middle > 0 && waitpid(middle, NULL, 0) != 0)
        recv(ends[0], &pid, sizeof pid, MSG_DONTWAIT);
    return pid;
}

int head_start(head_plan_t *plan, pid_t *pid, problem_t *problem)
{
    head_t head = {.plan = plan};
    int ends[2] = {-1, -1};
    if (describe_fleet(&head, problem)) {
        fflush(NULL);
        *pid = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0 ? -1
               : head.fleet.style == PLM_CENTRAL                             ? fork_orphan(ends)
                                                                             : fork();
        if (*pid == 0)
            head_run(&head, detach(ends[1], plan->dvm_name != NULL));
        if (*pid < 0) {
            problem_set(problem, STATUS_RUNTIME, "cannot start a process: %s",
                        child_error_text(errno));
            fd_close(&ends[0]);
        }
    }
    fd_close(&ends[1]);
    fleet_clear(&head.fleet);
    free(head.hosts);
    free(head.fill_order);
    strv_clear(&head.gpu_overrides);
    return ends[0];
}
