/* Reads sections of a program or library of this machine's kind, without running any of it. */
#pragma once

#include "opal/util/wire.h"

/* Sets `section` to the named section of `file`. False if there is none or the file is damaged. */
bool elf_find_section(span_t file, const char *name, span_t *section);

/* A copy of the named section of the file at `path`, or NULL. */
bytes_t *elf_read_section(const char *path, const char *name);
