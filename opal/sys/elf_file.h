/* Reads sections of a program or library of this machine's kind, without running any of it. */
#pragma once

#include "opal/util/wire.h"

/* Fills `sections` with copies of the named ones, or NULL for those that are missing. All are NULL
 * if the file cannot be read or is damaged. */
void elf_read_sections(const char *path, const char *const *names, bytes_t **sections,
                       size_t count);
/* The function or variable at an address of the file, or NULL. Caller frees. */
char *elf_symbol_at(const char *path, uintptr_t address);
