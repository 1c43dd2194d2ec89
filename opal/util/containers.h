/* uthash's tables and lists, with our policy for a failed allocation. */
#pragma once

#include "opal/util/mem.h"

#define uthash_fatal(message) out_of_memory()
#include <uthash.h>
#include <utlist.h>

/* Empties a hash table, passing each entry to `destroy`. */
#define HASH_DESTROY(table, destroy)                                                               \
    do {                                                                                           \
        __typeof__(table) entry_ = (table);                                                        \
        HASH_CLEAR(hh, table);                                                                     \
        while (entry_) {                                                                           \
            __typeof__(table) next_ = entry_->hh.next;                                             \
            destroy(entry_);                                                                       \
            entry_ = next_;                                                                        \
        }                                                                                          \
    } while (0)
