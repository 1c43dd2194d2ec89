#include "orte/mca/grpcomm/base/choice.h"

#include "opal/mca/params.h"
#include "opal/util/text.h"

static const rollcall_grpcomm_module_t *load(component_t *component, grpcomm_algorithm_t *algorithm,
                                             problem_t *problem)
{
    const rollcall_grpcomm_module_t *module = component_load(component, problem);
    if (!module)
        return NULL;
    *algorithm =
        (grpcomm_algorithm_t){.name = component->descriptor.name, .state_size = module->state_size};
    for (size_t i = 0; i < ROLLCALL_MAX_PARAMS && component->descriptor.params[i].name[0]; i++) {
        char *name = component_param_name(component, i);
        algorithm->params[i] = param_int(name);
        free(name);
    }
    return module;
}

bool grpcomm_choice_load(component_t *component, grpcomm_choice_t *choice, problem_t *problem)
{
    if (!same_text(component->descriptor.framework, "grpcomm"))
        return refuse(problem, "%s is a %s component, not a grpcomm one", component->path,
                      component->descriptor.framework);
    const rollcall_grpcomm_module_t *module = load(component, &choice->allgather, problem);
    if (!module)
        return false;
    if (!module->allgather.start || !module->allgather.receive)
        return refuse(problem,
                      "%s has no allgather; its module needs a start and a receive function",
                      component->path);
    choice->allgather.steps = &module->allgather;
    if (!module->xcast.start || !module->xcast.receive)
        component = component_find("grpcomm", "direct", problem);
    if (!component || !(module = load(component, &choice->xcast, problem)))
        return false;
    choice->xcast.steps = &module->xcast;
    return true;
}
