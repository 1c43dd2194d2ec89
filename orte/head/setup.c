#include "orte/head/setup.h"

#include <unistd.h>

#include "opal/mca/components.h"
#include "opal/mca/params.h"
#include "opal/sys/children.h"
#include "opal/sys/files.h"
#include "opal/util/log.h"
#include "opal/util/text.h"
#include "orte/head/fleet/inventory.h"
#include "orte/mca/dataplane/base/transport.h"
#include "orte/mca/dataplane/base/ucx_settings.h"
#include "orte/mca/grpcomm/base/choice.h"
#include "orte/mca/plm/base/choice.h"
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
    bool ok = components_select("grpcomm", fleet->params.grpcomm, &selection, problem);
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

bool setup_fleet(head_plan_t *plan, fleet_t *fleet, problem_t *problem)
{
    default_text(&fleet->scheduler, plan->pool.scheduler);
    fleet->params = plan->params;
    plan->params = (fleet_params_t){0};
    plm_needs_t needs = {.scheduler = plan->pool.scheduler,
                         .has_remote_hosts = count_remote_hosts(plan) > 0,
                         .has_joiners = plan->joiners > 0};
    bool is_flat = needs.has_joiners || fleet->params.plm_rsh_no_tree_spawn;
    if (!plm_choose(needs, fleet, &is_flat, problem))
        return false;
    plan->wraps_launch_host = !fleet->daemons.are_tasks && !needs.has_joiners && plan->pool.local &&
                              daemon_command_has_wrapper(fleet);
    if (needs.has_joiners && daemon_command_has_wrapper(fleet))
        log_notice("--launch-agent wraps no rank here, since with --join others start the daemons; "
                   "start each rollcalld through the wrapper");
    inventory_number_hosts(plan, network_host_name(), fleet);
    fleet->radix = is_flat ? fleet->size : fleet->params.routed_radix;
    /* PORT, or a site's port, is for daemons on other hosts to dial. With none, PORT stays the
     * ranks' own, and jobs that share a node do not compete for the site's. */
    if (!needs.has_remote_hosts && params_find("oob_tcp_port")->source <= SOURCE_FILE) {
        fleet->params.oob_tcp_port = 0;
        fleet->params.oob_tcp_port_is_set = true;
    }
    if (fleet->size > 1 && sodium_init() < 0)
        return fail_with(problem, STATUS_RUNTIME, "libsodium cannot start");
    fleet->id = token_generate();
    fleet->secret = secret_generate();
    fleet->key = secret_generate();
    fleet->daemon_path = installed_path("bin/rollcalld");
    fleet->standing = plan->dvm_name != NULL;
    fleet->outlives_hosts = fleet->standing || plan->outlives_hosts;
    fleet->submitter = getpid();
    fleet->verbose = log_is_verbose();
    fleet->ucx_variables = ucx_select_variables(&plan->forwarded);
    fleet->component_params = params_export();
    return (!plan->secret_file || secret_read_file(plan->secret_file, &fleet->secret, problem)) &&
           daemon_command_check(fleet, problem) && choose_grpcomm(fleet, problem) &&
           transport_check(fleet->params.dataplane, &fleet->only_relays, problem) &&
           ucx_check_settings(problem) &&
           (fleet->size == 1 || network_check_settings(&fleet->params, &(uint16_t){0}, problem));
}
