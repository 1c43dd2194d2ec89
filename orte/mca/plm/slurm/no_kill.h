/* Slurm ends a whole job when one of its nodes fails, unless it was submitted with --no-kill. It
 * does not tell whether it was, so this looks wherever the option can have been given. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Both texts are scontrol's, and may be NULL: what it shows of the job, and its batch script. An
 * salloc is looked for among the ancestors of `submitter`. */
bool slurm_has_no_kill(const char *job, const char *script, pid_t submitter);
