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

/* The analyzer cannot tell that an element is in its list, and sees faults on paths that cannot be
 * taken. */
#ifdef __clang_analyzer__
void unlink_element(void *container, const void *element);
#undef DL_DELETE
#undef HASH_DEL
#define DL_DELETE(list, element) unlink_element(&(list), element)
#define HASH_DEL(table, element) unlink_element(&(table), element)
#endif
