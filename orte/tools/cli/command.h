/* An mpirun command line: read into a command, and then turned into a submission. */
#pragma once

#include <stdio.h>

#include "orte/head/start.h"
#include "orte/job/submission.h"
#include "orte/libraries/invocation.h"

typedef enum { HELP_NONE, HELP_SHORT, HELP_ALL, HELP_REFUSED, HELP_VERSION } help_t;

/* Zero is an empty one. */
typedef struct command {
    submission_t submission;
    head_plan_t plan;
    invocation_t invocation;
    help_t help;
    bool verbose, show_pool;
    bool tag_output, timestamp_output;
    bool forward_all, forward_none;
    bool lists_hosts_for_all; /* with an option of Hydra's */
    bool speaks_intel;        /* its variables have placed the ranks */
    uint32_t gpus_for_all;
    strv_t ignored; /* the lines that have said so of variables */
    strv_t mca;     /* NAME=value */
    strv_t env;     /* for every segment */

    hosts_t files; /* the hosts of all host files */
    char *rankfile, *appfile, *topology, *secret_file, *pid_file, *output_folder;
    const char *daemons_only; /* the subcommand that it is for, if that runs no job */
    char *dvm;                /* its name, if the job is to be submitted to one */
} command_t;

/* Reads options, programs and colons. `words` ends with NULL. */
bool command_parse(command_t *command, char *const *words, problem_t *problem);

/* Adds a segment for each line of an app file's text. */
bool command_parse_app_file(command_t *command, const char *name, char *text, problem_t *problem);

/* Loads the parameters and the files that were named, and fills in all that the options leave
 * unsaid. Unless the job goes to standing daemons, it also works out the pool. */
bool command_resolve(command_t *command, problem_t *problem);

void command_clear(command_t *command);
void command_print_help(const command_t *command, FILE *out);
