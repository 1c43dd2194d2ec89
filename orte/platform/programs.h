/* What a program's ranks on this host have in common: its path, its folder, and an environment that
 * suits the libraries that it is linked with. */
#pragma once

#include "opal/sys/blocking.h"
#include "orte/odls/environment.h"

/* The program's owner sets all of this. What it points to is borrowed. */
typedef struct {
    loop_t *loop;
    const rank_setting_t *setting;
    const features_t *features; /* the states of their job_hooks_t */
    const char *home;           /* may be NULL */
    bool is_crowded;            /* the host has more ranks than cores */
    strv_t *warnings;           /* for the job's user */
    /* `error` is 0, or the errno of a thread that could not be made. */
    void (*prepared)(void *context, int error);
    void *context;
} program_needs_t;

typedef struct {
    program_needs_t needs;
    program_t program;                   /* the job's, with an argv of its own */
    call_t *call;                        /* NULL once it is prepared */
    const struct inspection *inspection; /* that call's data */
    strv_t env;
    bool has_terminal; /* as its stdout */
    bool expects_pmix, may_use_pmix;
    bool is_mpich;
    bool is_in_container;
    bool lacks_ulfm; /* although the job asks for it */
    char *clearing;  /* as libraries/cleared_environment.h finds it */
} local_program_t;

/* Fills in `local`, and then calls `prepared`: perhaps at once, and perhaps never. */
void local_program_prepare(local_program_t *local, const program_t *given,
                           const program_needs_t *needs);
/* At any time. Accepts one that is zero. */
void local_program_clear(local_program_t *local);
