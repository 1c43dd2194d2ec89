#include "orte/hooks/hooks.h"

registered_t *command_hooks, *head_hooks, *daemon_hooks;

void hooks_keep(features_t *states, const void *hooks, void *state)
{
    if (state)
        *APPEND(states->items, states->count) = (struct feature_entry){hooks, state};
}
