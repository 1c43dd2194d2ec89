/* The trees of `direct`. Each is over positions from 0, the root, and each subtree is a range of
 * them. */
#ifndef DIRECT_TREES_H
#define DIRECT_TREES_H

#include <stdint.h>

/* A subtree's first position is its top, and the rest are cut into at most `radix` equal ranges. */
typedef struct {
    uint32_t parent;
    uint32_t end;    /* of the subtree */
    uint32_t stride; /* between the children, of which the first is at the next position */
} wide_place_t;

static inline wide_place_t wide_place(uint32_t position, uint32_t size, uint32_t radix)
{
    wide_place_t place = {.end = size};
    for (uint32_t top = 0;;) {
        place.stride = (place.end - top - 1 + radix - 1) / radix;
        if (top == position)
            return place;
        place.parent = top;
        top += 1 + (position - top - 1) / place.stride * place.stride;
        if (place.end - top > place.stride)
            place.end = top + place.stride;
    }
}

static inline uint32_t lowest_bit(uint32_t number)
{
    return number & -number;
}

static inline uint32_t highest_bit(uint32_t number)
{
    while (number != lowest_bit(number))
        number -= lowest_bit(number);
    return number;
}

/* In the binomial tree, a position's children are at each power of two beyond it, up to this. */
static inline uint32_t binomial_reach(uint32_t position, uint32_t size)
{
    return position ? lowest_bit(position) / 2 : highest_bit(size - 1);
}

static inline uint32_t binomial_parent(uint32_t position)
{
    return position - lowest_bit(position);
}

/* Two binary trees hang from the root, each over all the other positions. The first is numbered in
 * order, so its leaves are the odd positions. The second is the same moved on by one, so no
 * position has children in both: every port sends each byte once. 0 stands for no child. */
typedef struct {
    uint32_t parent, children[2];
} binary_place_t;

static inline binary_place_t first_tree_place(uint32_t position, uint32_t last)
{
    uint32_t top = highest_bit(last), half = lowest_bit(position) / 2, reach = half;
    if (position == 0)
        return (binary_place_t){.children = {top}};
    while (reach > 0 && position + reach > last)
        reach /= 2;
    binary_place_t place = {position, {half ? position - half : 0, reach ? position + reach : 0}};
    do {
        uint32_t bit = lowest_bit(place.parent);
        place.parent = place.parent == top      ? 0
                       : place.parent & 2 * bit ? place.parent - bit
                                                : place.parent + bit;
    } while (place.parent > last);
    return place;
}

static inline uint32_t moved_on(uint32_t position, uint32_t last)
{
    return position == 0 ? 0 : position == last ? 1 : position + 1;
}

static inline binary_place_t binary_place(uint32_t tree, uint32_t position, uint32_t size)
{
    uint32_t last = size - 1;
    if (tree == 0)
        return first_tree_place(position, last);
    binary_place_t place = first_tree_place(position == 1 ? last : position - (position > 0), last);
    return (binary_place_t){moved_on(place.parent, last),
                            {moved_on(place.children[0], last), moved_on(place.children[1], last)}};
}

#endif
