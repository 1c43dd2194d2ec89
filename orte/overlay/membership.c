#include "orte/overlay/membership.h"

#include "opal/util/mem.h"

struct membership {
    tree_t tree;
    uint32_t epoch;
    bool *is_lost; /* by daemon; NULL until one is */
};

membership_t *membership_create(tree_t tree)
{
    return xmemdup(&(membership_t){.tree = tree}, sizeof(membership_t));
}

void membership_destroy(membership_t *membership)
{
    free(membership->is_lost);
    free(membership);
}

uint32_t membership_epoch(const membership_t *membership)
{
    return membership->epoch;
}

bool membership_is_lost(const membership_t *membership, uint32_t daemon)
{
    return membership->is_lost && membership->is_lost[daemon];
}

void membership_lose(membership_t *membership, uint32_t daemon)
{
    if (!membership->is_lost)
        membership->is_lost = NEW_ARRAY(bool, membership->tree.size);
    membership->epoch += !membership->is_lost[daemon];
    membership->is_lost[daemon] = true;
}

uint32_t membership_parent(const membership_t *membership, uint32_t daemon)
{
    do
        daemon = tree_parent(membership->tree, daemon);
    while (daemon != DAEMON_HEAD && membership_is_lost(membership, daemon));
    return daemon;
}

/* Level by level from `top`, which is listed too. It goes on below a live daemon only if asked to.
 */
static uint32_t *list_below(const membership_t *membership, uint32_t top, bool past_live,
                            size_t *count)
{
    uint32_t *found = NULL;
    size_t total = 0;
    *APPEND(found, total) = top;
    for (size_t i = 0; i < total; i++) {
        uint32_t first = tree_first_child(membership->tree, found[i]);
        if (i == 0 || past_live || membership_is_lost(membership, found[i]))
            for (uint32_t end = first + tree_child_count(membership->tree, found[i]); first < end;
                 first++)
                *APPEND(found, total) = first;
    }
    *count = 0;
    for (size_t i = past_live ? 0 : 1; i < total; i++)
        if (!membership_is_lost(membership, found[i]))
            found[(*count)++] = found[i];
    return found;
}

uint32_t *membership_children(const membership_t *membership, uint32_t daemon, size_t *count)
{
    return list_below(membership, daemon, false, count);
}

uint32_t *membership_subtree(const membership_t *membership, uint32_t top, size_t *count)
{
    return list_below(membership, top, true, count);
}
