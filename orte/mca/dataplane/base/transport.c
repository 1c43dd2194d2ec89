#include "orte/mca/dataplane/base/transport.h"

#include "opal/mca/components.h"
#include "opal/util/text.h"

/* NULL if relaying comes first. */
static component_t *find_direct(const selection_t *selection, bool *may_relay)
{
    component_t *direct = NULL;
    *may_relay = false;
    for (size_t i = 0; i < selection->count; i++) {
        if (same_text(selection->items[i]->descriptor.name, "oob"))
            *may_relay = true;
        else if (i == 0)
            direct = selection->items[i];
    }
    return direct;
}

bool transport_check(const char *wanted, bool *only_relays, problem_t *problem)
{
    selection_t selection;
    bool ok = components_select("dataplane", wanted, &selection, problem);
    *only_relays = !find_direct(&selection, &(bool){false});
    free(selection.items);
    return ok;
}

transport_choice_t transport_choose(const char *wanted, problem_t *problem)
{
    transport_choice_t choice = {0};
    selection_t selection;
    components_select("dataplane", wanted, &selection, problem);
    component_t *direct = find_direct(&selection, &choice.may_relay);
    if (direct) {
        choice.name = direct->descriptor.name;
        choice.module = component_load(direct, problem);
    }
    free(selection.items);
    return choice;
}
