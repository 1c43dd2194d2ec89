/* Lists of host names with ranges, such as n[01-16],gpu7, in the grammar that Slurm uses. */
#pragma once

#include "opal/util/problem.h"
#include "opal/util/strv.h"

/* Appends the items of `text`, which commas or blanks outside brackets separate, unexpanded. */
void hostlist_split(const char *text, strv_t *items);

/* Appends every name that `text` stands for, keeping their order and repeats. */
bool hostlist_expand(const char *text, strv_t *names, problem_t *problem);

/* The reverse, for messages: "n[3-4],gpu7". A very long result is cut short. Caller frees. */
char *hostlist_compress(const strv_t *names);
/* The same, however long, for programs to read. */
char *hostlist_compress_all(const strv_t *names);

/* "n10" for "n09"; NULL for a name that ends in no number. Caller frees. */
char *hostlist_successor(const char *name);
