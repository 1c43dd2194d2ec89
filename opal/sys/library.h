/* A shared library that has been loaded, known by any address inside it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef void import_t(void);

/* Changes what it gets when it calls a function of another library, by rewriting its own table of
 * imports. False if it does not import the function, or not in a way that is known here. */
bool library_redirect(const void *inside, const char *name, import_t *replacement);
/* The name of the first function that it imports and that `matches` takes, or NULL. */
const char *library_find_import(const void *inside, bool (*matches)(const char *name));
/* Makes its variables read-only, or writable again. It must have been loaded with RTLD_NOW. */
void library_protect_variables(const void *inside, bool is_read_only);
/* Unmaps the pages of code and constants that this process has touched so far, in the program and
 * every library. They come back from the page cache when they are used. */
void libraries_drop_pages(void);
bool library_has_thread_locals(const void *inside);
/* The address as its file has it, or 0 if that is not in the library. Async-signal-safe if no
 * library is being loaded. */
uintptr_t library_file_address(const void *inside, const void *address);
