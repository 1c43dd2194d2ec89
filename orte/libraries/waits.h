/* Where a rank waits for other ranks, or for a GPU, going by the names in its stack. A library that
 * is not known counts as the program's own code, so a wrong guess hides a hang and ends no job.
 *
 * Versions: Open MPI 4.1 and 5.0, MPICH 4 and 5, and PyTorch 2.14. The GPU libraries are untested.
 * Tests: the group hangs
 */
#pragma once

#include <stdbool.h>

/* These take a file's path or name. */
bool library_is_mpi(const char *path);
/* MPI, or one that MPI libraries have threads in. */
bool library_communicates(const char *path);
/* A thread that waits in one looks the same whether the GPU is working or is stuck. */
bool library_drives_gpus(const char *path);

/* Takes a stack as features/stacks/stacks.h describes it. True in MPI, and in a collective of
 * PyTorch's. */
bool stack_waits_for_ranks(const char *stack);

/* Takes a thread's name. Such a thread wakes regularly, whatever the program does. */
bool thread_is_a_librarys(const char *name);
/* Likewise, but it also works for the program, as the workers of PyTorch's DataLoader do. */
bool thread_only_serves(const char *name);
