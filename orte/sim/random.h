/* Seeded random numbers that are the same on every machine (SplitMix64). */
#pragma once

#include <stdint.h>

static inline uint64_t random_next(uint64_t *state)
{
    uint64_t mixed = (*state += 0x9e3779b97f4a7c15U);
    mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9U;
    mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111ebU;
    return mixed ^ mixed >> 31;
}

static inline uint32_t random_below(uint64_t *state, uint32_t limit)
{
    return (uint32_t) (random_next(state) % limit);
}

/* From 0 up to 1. */
static inline double random_fraction(uint64_t *state)
{
    return (double) (random_next(state) >> 11) / (double) (UINT64_C(1) << 53);
}
