/* The subcommands of `rollcall`, and the reading of their options. */
#pragma once

#include "opal/mca/components.h"
#include "orte/mca/grpcomm/base/choice.h"

/* Each gets the words after its name, ending with NULL, and returns the exit status. */
int info_main(char **words);
int ps_main(char **words);
int stacks_main(char **words);
int attach_main(char **words);
int kill_main(char **words);
int dvm_main(char **words);
int doctor_main(char **words);
int sim_main(char **words);
int bench_main(char **words);
int check_main(char **words);
int new_main(char **words);

typedef struct {
    const char *name;   /* such as "--json"; NULL ends the table */
    const char **value; /* set to its value, or for a switch to its name */
    bool is_switch;
} flag_t;

/* Reads the flags and takes them out of the words, leaving the rest in order for another reader.
 * The words must lie within argv. Prints `usage` and exits for --help. */
bool take_flags(char **words, const flag_t *flags, const char *usage, problem_t *problem);

/* As take_flags, and then applies any --mca settings. Up to `most` other words go into `operands`.
 * `algorithms`, unless it is NULL, is where a flag or an operand puts a list of components. */
bool read_flags(char **words, const flag_t *flags, const char *usage, const char **operands,
                size_t most, const char *const *algorithms, problem_t *problem);

/* By its name, or by the path of its file. */
component_t *find_algorithm(const char *name, problem_t *problem);

typedef struct {
    const char *subcommand;
    const char *dvm_name; /* for standing daemons */
    bool does_without_bad_hosts;
    char **program; /* gets the program's name, if there is one; with NULL, one is refused */
} daemons_wanted_t;

/* From mpirun's host options. Returns a socket to their head, or -1. */
int start_daemons(char **words, daemons_wanted_t wanted, problem_t *problem);
