#include "orte/mca/plm/base/choice.h"

#include "opal/mca/components.h"
#include "opal/mca/params.h"
#include "opal/sys/children.h"
#include "opal/util/log.h"
#include "opal/util/text.h"
#include "orte/mca/plm/base/plm.h"

/* `otherwise` tells the user what happens without the agent. */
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
static bool suits(const plm_module_t *module, plm_needs_t needs, bool named)
{
    if (module->style == PLM_EXTERNAL)
        return needs.has_joiners;
    const char *scheduler = needs.scheduler;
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

bool plm_choose(plm_needs_t needs, fleet_t *fleet, bool *is_flat, problem_t *problem)
{
    bool is_remote = needs.has_remote_hosts;
    selection_t selection;
    bool ok = components_select("plm", fleet->params.plm, &selection, problem);
    for (size_t i = 0; ok && i < selection.count && !fleet->plm && (is_remote || fleet->scheduler);
         i++) {
        const plm_module_t *module = component_load(selection.items[i], problem);
        if ((ok = module != NULL) && (is_remote || module->style == PLM_CENTRAL) &&
            suits(module, needs, selection.named && selection.count == 1) &&
            (is_remote || suits_launch_host(module))) {
            fleet->plm = xstrdup(selection.items[i]->descriptor.name);
            fleet->daemons = module->daemons;
            *is_flat |= module->is_flat;
        }
    }
    free(selection.items);
    return ok && (fleet->plm || !is_remote ||
                  refuse(problem,
                         "none of the plm components \"%s\" can start daemons here; leave plm "
                         "unset to use ssh or the scheduler",
                         fleet->params.plm));
}
