#include "orte/mca/grpcomm/base/rope.h"

enum { LEFT, RIGHT };

uint64_t block_fingerprint(uint32_t member, span_t payload)
{
    if (payload.size == 0)
        return 0;
    uint64_t start = 0;
    memcpy(&start, payload.data, MIN(payload.size, sizeof start));
    uint64_t mixed = (start ^ payload.size) * 0x9e3779b97f4a7c15U + member;
    mixed = (mixed ^ mixed >> 31) * 0xbf58476d1ce4e5b9U;
    return mixed ^ mixed >> 29;
}

rope_t *rope_leaf(uint32_t first, uint32_t count, span_t payload)
{
    rope_t *leaf = xmalloc(sizeof *leaf);
    *leaf = (rope_t){.references = 1,
                     .first = first,
                     .count = count,
                     .leaves = 1,
                     .bytes = payload.size,
                     .fingerprint = block_fingerprint(first, payload),
                     .owner = bytes_ref(payload.owner),
                     .data = payload.data};
    return leaf;
}

rope_t *rope_ref(rope_t *rope)
{
    rope->references++;
    return rope;
}

void rope_unref(rope_t *rope)
{
    if (!rope || --rope->references > 0)
        return;
    if (rope->height == 0) {
        bytes_unref(rope->owner);
    } else {
        rope_unref(rope->side[LEFT]);
        rope_unref(rope->side[RIGHT]);
    }
    free(rope);
}

/* A node over two neighbours, given in either order. Takes both references. */
static rope_t *branch(rope_t *a, rope_t *b)
{
    rope_t *left = a->first < b->first ? a : b, *right = left == a ? b : a;
    rope_t *node = xmalloc(sizeof *node);
    *node = (rope_t){.references = 1,
                     .first = left->first,
                     .count = a->count + b->count,
                     .leaves = a->leaves + b->leaves,
                     .height = 1 + MAX(a->height, b->height),
                     .bytes = a->bytes + b->bytes,
                     .fingerprint = a->fingerprint + b->fingerprint,
                     .side = {left, right}};
    return node;
}

/* Joins `kept` and `grown`, which lies on the given side of it, with an AVL rotation if `grown` has
 * become too tall. Takes both references. */
static rope_t *rebalance(rope_t *kept, rope_t *grown, int side)
{
    if (grown->height <= kept->height + 1)
        return branch(kept, grown);
    rope_t *inner = grown->side[!side], *outer = rope_ref(grown->side[side]);
    rope_t *result = inner->height <= outer->height
                         ? branch(branch(kept, rope_ref(inner)), outer)
                         : branch(branch(kept, rope_ref(inner->side[!side])),
                                  branch(rope_ref(inner->side[side]), outer));
    rope_unref(grown);
    return result;
}

rope_t *rope_concat(rope_t *left, rope_t *right)
{
    if (!left || !right)
        return left || right ? rope_ref(left ? left : right) : NULL;
    if (left->bytes == 0 && right->bytes == 0 && left->height == 0 && right->height == 0)
        return rope_leaf(left->first, left->count + right->count, (span_t){0});
    if (left->height > right->height + 1)
        return rebalance(rope_ref(left->side[LEFT]), rope_concat(left->side[RIGHT], right), RIGHT);
    if (right->height > left->height + 1)
        return rebalance(rope_ref(right->side[RIGHT]), rope_concat(left, right->side[LEFT]), LEFT);
    return branch(rope_ref(left), rope_ref(right));
}

rope_t *rope_slice(rope_t *rope, uint32_t first, uint32_t end)
{
    first = MAX(first, rope->first);
    end = MIN(end, rope_end(rope));
    if (first >= end)
        return NULL;
    if (end - first == rope->count)
        return rope_ref(rope);
    if (rope->height == 0)
        return rope_leaf(first, end - first, (span_t){0});
    rope_t *left = rope_slice(rope->side[LEFT], first, end);
    rope_t *right = rope_slice(rope->side[RIGHT], first, end);
    rope_t *slice = rope_concat(left, right);
    rope_unref(left);
    rope_unref(right);
    return slice;
}

const rope_t *rope_leaf_at(const rope_t *rope, uint64_t byte, uint64_t *start)
{
    for (*start = 0; rope->height > 0;) {
        bool is_right = byte >= *start + rope->side[LEFT]->bytes;
        *start += is_right ? rope->side[LEFT]->bytes : 0;
        rope = rope->side[is_right];
    }
    return rope;
}

void rope_each_leaf(const rope_t *rope, leaf_fn *visit, void *context)
{
    for (; rope->height > 0; rope = rope->side[RIGHT])
        rope_each_leaf(rope->side[LEFT], visit, context);
    visit(context, rope);
}
