/* The memory of a component that is being checked: its state, and what it allocates. One thread
 * only. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Blocks always have margins that are checked. With `has_pages`, each also ends at a page that
 * faults, and faults once it is freed; that suits only a few thousand. */
void heap_begin_run(bool has_pages);
/* NULL, or what the component did wrong. Frees what it has left. */
const char *heap_end_run(bool may_leak);
/* NULL, or what it did wrong if it faulted at this address. Async-signal-safe. */
const char *heap_explain_fault(const void *address);

/* For the base. */
void *heap_allocate_state(size_t count, size_t size);
void heap_release_state(void *memory);
/* Makes the library that has this address use this heap for malloc and the like. */
void heap_take_over(const void *inside);
