/* The control tree's shape at launch. Daemons are numbered level by level, with the head at the
 * root. */
#pragma once

#include "opal/util/mem.h"
#include "orte/proto/fleet.h"

typedef struct {
    uint32_t size;
    uint32_t radix;
} tree_t;

static inline tree_t tree_of(const fleet_t *fleet)
{
    return (tree_t){fleet->size, fleet->radix};
}

static inline uint32_t tree_parent(tree_t tree, uint32_t daemon)
{
    return (daemon - 1) / tree.radix;
}

static inline uint32_t tree_first_child(tree_t tree, uint32_t daemon)
{
    return (uint32_t) MIN((uint64_t) daemon * tree.radix + 1, tree.size);
}

static inline uint32_t tree_child_count(tree_t tree, uint32_t daemon)
{
    return MIN(tree.radix, tree.size - tree_first_child(tree, daemon));
}

/* Whether `daemon` is `top` or below it. */
static inline bool tree_contains(tree_t tree, uint32_t top, uint32_t daemon)
{
    while (daemon > top)
        daemon = tree_parent(tree, daemon);
    return daemon == top;
}

static inline uint32_t tree_depth(tree_t tree, uint32_t daemon)
{
    uint32_t depth = 0;
    for (; daemon != DAEMON_HEAD; daemon = tree_parent(tree, daemon))
        depth++;
    return depth;
}
