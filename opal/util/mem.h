/* Allocation that ends the process, with a message, rather than return NULL. */
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define PRINTF_LIKE(at) __attribute__((format(printf, at, (at) + 1)))
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* Zeroed objects, to be passed to free(). */
#define NEW(type) ((type *) xcalloc(1, sizeof(type)))
#define NEW_ARRAY(type, count) ((type *) xcalloc(count, sizeof(type)))

/* Adds a zeroed element to an array that is NULL or from malloc, and yields its address. */
#define APPEND(array, count)                                                                       \
    ((array) = grow_array(array, count, sizeof *(array)), &(array)[(count)++])

/* Appends all elements of one such array to another, and leaves the first empty. */
#define MOVE_ALL(to, to_count, from, from_count)                                                   \
    do {                                                                                           \
        for (size_t i_ = 0; i_ < (from_count); i_++)                                               \
            *APPEND(to, to_count) = (from)[i_];                                                    \
        free(from);                                                                                \
        (from) = NULL;                                                                             \
        (from_count) = 0;                                                                          \
    } while (0)

_Noreturn void out_of_memory(void);
void *xmalloc(size_t size) __attribute__((returns_nonnull));
void *xcalloc(size_t count, size_t size) __attribute__((returns_nonnull));
void *xrealloc(void *old, size_t size) __attribute__((returns_nonnull));
void *xmemdup(const void *data, size_t size) __attribute__((returns_nonnull));
char *xstrdup(const char *text) __attribute__((returns_nonnull));
char *xstrndup(const char *text, size_t length) __attribute__((returns_nonnull));
char *xasprintf(const char *format, ...) PRINTF_LIKE(1) __attribute__((returns_nonnull));
char *xvasprintf(const char *format, va_list arguments) __attribute__((returns_nonnull));
void *grow_array(void *array, size_t count, size_t element_size) __attribute__((returns_nonnull));

/* Frees *slot and stores a copy of `text` there, or NULL. */
void replace_text(char **slot, const char *text);
/* Stores a copy only if *slot is NULL, and `text` is neither NULL nor empty. */
void default_text(char **slot, const char *text);
