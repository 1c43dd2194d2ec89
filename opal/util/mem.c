#include "opal/util/mem.h"

#include <errno.h>
#include <malloc.h>
#include <stdio.h>
#include <unistd.h>

#include "opal/util/problem.h"

void out_of_memory(void)
{
    fprintf(stderr, "%s: out of memory\n", program_invocation_short_name);
    _exit(STATUS_RUNTIME);
}

static void *checked(void *memory)
{
    if (!memory)
        out_of_memory();
    return memory;
}

void *xmalloc(size_t size)
{
    return checked(malloc(size ? size : 1));
}

void *xcalloc(size_t count, size_t size)
{
    return checked(calloc(count ? count : 1, size ? size : 1));
}

void *xrealloc(void *old, size_t size)
{
    return checked(realloc(old, size ? size : 1));
}

void *xmemdup(const void *data, size_t size)
{
    void *copy = xmalloc(size);
    if (size > 0)
        memcpy(copy, data, size);
    return copy;
}

char *xstrdup(const char *text)
{
    return checked(strdup(text));
}

char *xstrndup(const char *text, size_t length)
{
    return checked(strndup(text, length));
}

char *xvasprintf(const char *format, va_list arguments)
{
    char *text;
    if (vasprintf(&text, format, arguments) < 0)
        out_of_memory();
    return text;
}

char *xasprintf(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = xvasprintf(format, arguments);
    va_end(arguments);
    return text;
}

/* The capacity needs no field, as the allocator knows it. That may be more than was asked for, so
 * the function is never inlined: _FORTIFY_SOURCE=3 would hold the caller to the size asked for. */
__attribute__((noinline)) void *grow_array(void *array, size_t count, size_t element_size)
{
    if (count >= malloc_usable_size(array) / element_size) {
        if (count > SIZE_MAX / 2 / element_size)
            out_of_memory();
        array = xrealloc(array, MAX(2 * count, 1) * element_size);
    }
    memset((char *) array + count * element_size, 0, element_size);
    return array;
}

void replace_text(char **slot, const char *text)
{
    char *copy = text ? xstrdup(text) : NULL;
    free(*slot);
    *slot = copy;
}

void default_text(char **slot, const char *text)
{
    if (!*slot && text && *text)
        *slot = xstrdup(text);
}
