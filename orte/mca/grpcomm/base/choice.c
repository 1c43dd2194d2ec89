#include "orte/mca/grpcomm/base/choice.h"

#include "opal/mca/params.h"
#include "opal/util/text.h"

void grpcomm_set_value(grpcomm_algorithm_t *algorithm, size_t index, const char *text, bool is_set)
{
    rollcall_value_t value = {.text = text, .is_set = is_set};
    bool flag = false;
    parse_seconds(text, &value.seconds);
    if (!parse_integer(text, INT64_MIN, INT64_MAX, &value.integer))
        value.integer = parse_bool(text, &flag) ? flag : (int64_t) (value.seconds + 0.5);
    algorithm->values[index] = value;
    algorithm->params[index] = value.integer;
}

static const rollcall_grpcomm_module_t *load(component_t *component, grpcomm_algorithm_t *algorithm,
                                             problem_t *problem)
{
    const rollcall_grpcomm_module_t *module = component ? component_load(component, problem) : NULL;
    if (!module)
        return NULL;
    const rollcall_descriptor_t *about = &component->descriptor;
    *algorithm = (grpcomm_algorithm_t){.name = about->name,
                                       .accepts = module->accepts,
                                       .state_size = module->state_size,
                                       .allocate = xcalloc,
                                       .release = free};
    for (size_t i = 0; i < ROLLCALL_MAX_PARAMS && about->params[i].name[0]; i++) {
        char *name = component_param_name(component, i);
        grpcomm_set_value(algorithm, i, param_text(name),
                          params_find(name)->source != SOURCE_DEFAULT);
        free(name);
    }
    return module;
}

/* `others` are the names of those that come after it. */
static bool load_chain(component_t *component, const char *others, grpcomm_choice_t *choice,
                       problem_t *problem)
{
    *choice = (grpcomm_choice_t){0};
    const rollcall_grpcomm_module_t *module = load(component, &choice->allgather, problem);
    if (!module)
        return false;
    if (!module->allgather.start || !module->allgather.receive)
        return refuse(problem,
                      "%s has no allgather; its module needs a start and a receive function",
                      component->path);
    choice->allgather.steps = &module->allgather;
    bool has_xcast = module->xcast.start && module->xcast.receive;
    if (!(module = load(has_xcast ? component : component_find("grpcomm", "direct", problem),
                        &choice->xcast, problem)))
        return false;
    choice->xcast.steps = &module->xcast;
    if (!choice->allgather.accepts)
        return true;
    if (!*others && same_text(choice->allgather.name, "direct"))
        return refuse(
            problem,
            "%s may decline, but is named direct, which takes what others decline; rename it",
            component->path);
    return grpcomm_choice_load_named(*others ? others : "direct",
                                     choice->next = NEW(grpcomm_choice_t), problem);
}

bool grpcomm_choice_load(component_t *component, grpcomm_choice_t *choice, problem_t *problem)
{
    return load_chain(component, "", choice, problem);
}

bool grpcomm_choice_load_named(const char *names, grpcomm_choice_t *choice, problem_t *problem)
{
    size_t length = strcspn(names, ",");
    char *first = xstrndup(names, length);
    component_t *component = component_find("grpcomm", first, problem);
    free(first);
    return load_chain(component, names + length + (names[length] == ','), choice, problem);
}

void grpcomm_choice_clear(grpcomm_choice_t *choice)
{
    if (choice->next)
        grpcomm_choice_clear(choice->next);
    free(choice->next);
    choice->next = NULL;
}

const grpcomm_algorithm_t *grpcomm_choose(const grpcomm_choice_t *choice, rollcall_offer_t offer)
{
    const grpcomm_algorithm_t *algorithm = offer.is_xcast ? &choice->xcast : &choice->allgather;
    offer.values = algorithm->values;
    return !algorithm->accepts || algorithm->accepts(&offer) ? algorithm
                                                             : grpcomm_choose(choice->next, offer);
}
