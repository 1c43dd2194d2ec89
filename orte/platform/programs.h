/* What a program's ranks on this host have in common: its path, its folder, and an environment that
 * suits the libraries that it is linked with. */
#pragma once

#include "orte/odls/environment.h"

typedef struct {
    program_t program; /* the job's, with an argv of its own */
    strv_t env;        /* never empty, once prepared */
    bool has_terminal; /* as its stdout */
    bool expects_pmix, may_use_pmix;
    bool lacks_ulfm; /* although the job asks for it */
} local_program_t;

/* `home` may be NULL. A crowded host has more ranks than cores. */
local_program_t local_program_prepare(const program_t *given, const rank_setting_t *setting,
                                      const char *home, bool is_crowded);
void local_program_clear(local_program_t *local);
