#include "orte/overlay/membership.h"

#include "opal/util/mem.h"

struct membership {
    tree_t tree;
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

bool membership_is_lost(const membership_t *membership, uint32_t daemon)
{
    return membership->is_lost && membership->is_lost[daemon];
}

void membership_lose(membership_t *membership, uint32_t daemon)
{
    if (!membership->is_lost)
        membership->is_lost = NEW_ARRAY(bool, membership->tree.size);
    membership->is_lost[daemon] = true;
}

void membership_admit(membership_t *membership, uint32_t daemon)
{
    if (membership->is_lost)
        membership->is_lost[daemon] = false;
}

uint32_t membership_parent(const membership_t *membership, uint32_t daemon)
{
    do
        daemon = tree_parent(membership->tree, daemon);
    while (daemon != DAEMON_HEAD && membership_is_lost(membership, daemon));
    return daemon;
}

/* Level by level, going on below those that are lost. */
uint32_t *membership_children(const membership_t *membership, uint32_t daemon, size_t *count)
{
    uint32_t *children = NULL, *parents = NULL;
    size_t parent_count = 0;
    *count = 0;
    *APPEND(parents, parent_count) = daemon;
    for (size_t i = 0; i < parent_count; i++) {
        uint32_t child = tree_first_child(membership->tree, parents[i]);
        for (uint32_t end = child + tree_child_count(membership->tree, parents[i]); child < end;
             child++) {
            if (membership_is_lost(membership, child))
                *APPEND(parents, parent_count) = child;
            else
                *APPEND(children, *count) = child;
        }
    }
    free(parents);
    return children;
}
