#include "orte/head/setup.h"

#include <unistd.h>

#include "opal/mca/components.h"
#include "opal/mca/params.h"
#include "opal/util/children.h"
#include "opal/util/files.h"
#include "opal/util/log.h"
#include "opal/util/text.h"
#include "orte/head/fleet/inventory.h"
#include "orte/mca/dataplane/base/transport.h"
#include "orte/mca/dataplane/base/ucx_settings.h"
#include "orte/mca/grpcomm/base/choice.h"
#include "orte/mca/plm/base/command.h"
#include "orte/mca/plm/base/plm.h"
#include "orte/net/network.h"
#include <errno.h>

static uint32_t count_remote_hosts(const head_plan_t *plan)
{
    return plan->joiners + (uint32_t) plan->pool.hosts.count - (plan->pool.local != NULL);
}

static bool pack_file(const component_t *component, fleet_t *fleet, problem_t *problem)
{
    size_t size;
    char *image = file_read(component->path, &size);
    if (image)
        *APPEND(fleet->component_files, fleet->component_file_count) = bytes_copy(image, size);
    free(image);
    return image || refuse(problem, "cannot read %s: %s", component->path, strerror(errno));
}

static bool choose_grpcomm(fleet_t *fleet, problem_t *problem)
{
    selection_t selection;
    strv_t names = {0};
    grpcomm_choice_t choice = {0};
    bool ok = components_select("grpcomm", &selection, problem);
    for (size_t i = 0; ok && i < selection.count; i++) {
        const component_t *component = selection.items[i];
        strv_add(&names, component->descriptor.name);
        ok = !component->is_named_by_file || pack_file(component, fleet, problem);
    }
    fleet->all_grpcomm = strv_join(&names, ",");
    ok = ok && grpcomm_choice_load_named(fleet->all_grpcomm, &choice, problem);
    strv_clear(&names);
    for (const grpcomm_choice_t *used = &choice; ok && used; used = used->next)
        strv_add(&names, used->allgather.name);
    fleet->grpcomm = strv_join(&names, ",");
    grpcomm_choice_clear(&choice);
    strv_clear(&names);
    free(selection.items);
    return ok;
}

/* `otherwise` is what happens without it. */
static bool has_agent(const plm_module_t *module, const char *otherwise)
{
    char *agent = module->find_agent ? module->find_agent() : NULL;
    bool exists = !agent || child_program_exists(agent, getenv("PATH"));
    if (!exists)
        log_notice("%s is not on PATH, so %s; --mca plm ssh does the same without this line", agent,
                   otherwise);
    free(agent);
    return exists;
}

/* A scheduler's agent can reach only the hosts that it has given us. One that is no more than a
 * remote shell yields to an agent that the user has named. */
static bool suits(const plm_module_t *module, const head_plan_t *plan, bool named)
{
    if (module->style == PLM_EXTERNAL)
        return plan->joiners > 0;
    const char *scheduler = plan->pool.scheduler;
    const param_t *agent = params_find("plm_rsh_agent");
    bool has_allocation = !module->ras || (scheduler && same_text(scheduler, module->ras));
    bool yields = module->ras && module->style == PLM_TREE && agent->source != SOURCE_DEFAULT;
    if (!named && has_allocation && yields && agent->source == SOURCE_FILE)
        log_notice("%s sets plm_rsh_agent, so the daemons start outside the scheduler's control; "
                   "--mca plm %s starts them inside it",
                   agent->file, module->ras);
    return named || (has_allocation && !yields &&
                     (module->style == PLM_CENTRAL ||
                      has_agent(module, "the daemons start outside the scheduler's control")));
}

/* A job on the launch host alone can do without, as in a container that lacks the scheduler's
 * tools. */
static bool suits_launch_host(const plm_module_t *module)
{
    return has_agent(
        module, "the ranks run outside a job step, and miss the signals that are sent to steps");
}

static bool choose_plm(const head_plan_t *plan, fleet_t *fleet, bool *is_flat, problem_t *problem)
{
    bool is_remote = count_remote_hosts(plan) > 0;
    selection_t selection;
    bool ok = components_select("plm", &selection, problem);
    for (size_t i = 0; ok && i < selection.count && !fleet->plm && (is_remote || fleet->scheduler);
         i++) {
        const plm_module_t *module = component_load(selection.items[i], problem);
        if ((ok = module != NULL) && (is_remote || module->style == PLM_CENTRAL) &&
            suits(module, plan, selection.named && selection.count == 1) &&
            (is_remote || suits_launch_host(module))) {
            fleet->plm = xstrdup(selection.items[i]->descriptor.name);
            fleet->style = module->style;
            *is_flat |= module->is_flat;
        }
    }
    free(selection.items);
    return ok && (fleet->plm || !is_remote ||
                  refuse(problem,
                         "none of the plm components \"%s\" can start daemons here; leave plm "
                         "unset to use ssh or the scheduler",
                         param_text("plm")));
}

static fleet_settings_t read_settings(void)
{
    return (fleet_settings_t){.heartbeat_timeout = param_seconds("errmgr_heartbeat_timeout"),
                              .warn_after = param_seconds("errmgr_warn_after"),
                              .sigkill_timeout = param_seconds("odls_base_sigkill_timeout"),
                              .link_timeout = param_seconds("dataplane_link_timeout"),
                              .park_limit = (uint64_t) param_int("grpcomm_park_limit") << 20,
                              .seals_payloads = param_bool("oob_seal_payloads"),
                              .verbose = log_is_verbose()};
}

bool setup_fleet(const head_plan_t *plan, fleet_t *fleet, problem_t *problem)
{
    default_text(&fleet->scheduler, plan->pool.scheduler);
    bool is_flat = plan->joiners > 0 || param_bool("plm_rsh_no_tree_spawn");
    if (!choose_plm(plan, fleet, &is_flat, problem))
        return false;
    inventory_number_hosts(plan, network_host_name(), fleet);
    fleet->radix = is_flat ? fleet->size : (uint32_t) param_int("routed_radix");
    /* PORT is for daemons on other hosts to dial. With none, it stays the ranks' own. */
    if (count_remote_hosts(plan) == 0)
        params_set("oob_tcp_port", "0", SOURCE_FILE, problem);
    if (fleet->size > 1 && sodium_init() < 0)
        return fail_with(problem, STATUS_RUNTIME, "libsodium cannot start");
    fleet->id = token_generate();
    fleet->secret = secret_generate();
    fleet->key = secret_generate();
    fleet->daemon_path = installed_path("bin/rollcalld");
    fleet->standing = plan->dvm_name != NULL;
    fleet->outlives_hosts = fleet->standing || plan->outlives_hosts;
    fleet->submitter = getpid();
    fleet->settings = read_settings();
    fleet->ucx_variables = ucx_select_variables(&plan->forwarded);
    fleet->params = params_export();
    env_unset(&fleet->params, "oob_tcp_advertise"); /* it is this host's address */
    return (!plan->secret_file || secret_read_file(plan->secret_file, &fleet->secret, problem)) &&
           daemon_command_check(problem) && choose_grpcomm(fleet, problem) &&
           transport_check(&fleet->settings.only_relays, problem) && ucx_check_settings(problem) &&
           (fleet->size == 1 || network_check_settings(&(uint16_t){0}, problem));
}
