/* The table of mpirun's options, to which features add rows of their own. */
#pragma once

#include "orte/tools/cli/command.h"

typedef struct command_option option_t;

/* One use of an option. */
typedef struct {
    const option_t *option;
    const char *spelling;
    const char *values[4]; /* NULL for an optional one that was left out */
    command_t *command;
    segment_t *segment;
    problem_t *problem;
} use_t;

struct command_option {
    const char *names;  /* with blanks between; the first is shown first. NULL for a heading. */
    const char *values; /* "N", "NAME VALUE", "[=json]" for an optional one, or "" */
    bool (*apply)(const use_t *use);
    size_t offset;            /* of the field that `apply` sets */
    const char *text;         /* what else `apply` needs */
    const feature_t *feature; /* that it belongs to, or NULL */
    const char *help;
    bool common;  /* shown by --help */
    bool daemons; /* it is not about one job, so `rollcall dvm start` takes it too */
    bool hydra;   /* only Hydra has it, so the user expects Hydra's habits */
};

#define HEADING(title)                                                                             \
    {                                                                                              \
        .help = (title)                                                                            \
    }

/* Turns the option's feature on, and returns that feature's options. */
static inline void *feature_options(const use_t *use)
{
    return features_enable(&use->command->submission.features, use->option->feature);
}

/* The `apply` of an option that does no more than that. */
static inline bool enable_feature(const use_t *use)
{
    return feature_options(use) != NULL;
}

/* Whether it is another launcher's, and has a row only so that we can say why we lack it. */
bool option_is_refused(const option_t *option);

/* In the order of the help, starting from NULL and ending with it. */
const option_t *option_next(const option_t *previous);
#define FOR_EACH_OPTION(option)                                                                    \
    for (const option_t *(option) = NULL; ((option) = option_next(option));)

/* Other launchers' options that are not needed or are refused. The last is all zero. */
extern const option_t unsupported_options[];
