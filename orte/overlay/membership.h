/* Who is in the fleet. The tree over its members is a pure function of the fleet and of the set of
 * lost daemons: a daemon's parent is its nearest ancestor that is not lost. */
#pragma once

#include "orte/overlay/tree.h"

typedef struct membership membership_t;

membership_t *membership_create(tree_t tree);
void membership_destroy(membership_t *membership);

void membership_lose(membership_t *membership, uint32_t daemon);
/* A vacancy counts as lost until a latecomer fills it. */
void membership_admit(membership_t *membership, uint32_t daemon);
bool membership_is_lost(const membership_t *membership, uint32_t daemon);

/* `daemon` must not be the head. */
uint32_t membership_parent(const membership_t *membership, uint32_t daemon);
/* The caller frees the array. */
uint32_t *membership_children(const membership_t *membership, uint32_t daemon, size_t *count);
