/* The key and the value that a rank of MPICH 4 puts when it uses UCX: an address of 512 digits,
 * most of which its host's other ranks share. */
#pragma once
#include <stdint.h>
#include <stdio.h>

#include "contrib/bench/replay/endpoint.h"

#define CARD_KEY "-allgather-shm-1-%u"
enum { CARD_DIGITS = 512, DIGITS_OF_THE_RANK = 48, WORD_DIGITS = 8 };

static inline void card_make(uint32_t rank, char card[CARD_DIGITS + 1])
{
    for (size_t at = 0; at < CARD_DIGITS; at += WORD_DIGITS) {
        uint64_t word =
            ((at < DIGITS_OF_THE_RANK ? rank : rank / RANKS_PER_HOST) * CARD_DIGITS + at + 1) *
            UINT64_C(0x9e3779b97f4a7c15);
        word = (word ^ word >> 31) * UINT64_C(0xbf58476d1ce4e5b9);
        snprintf(card + at, WORD_DIGITS + 1, "%08X", (unsigned) (word >> 32));
    }
}
