/* What a daemon would leave on its host, were it killed: its folders, and its jobs' processes and
 * shared memory. The list is in memory that it shares with a process that is to outlive it: its
 * supervisor, its cleaner, or mpirun. */
#pragma once

#include <stdbool.h>
#include <time.h>

/* Before the fork that parts the two. Without it, the rest do nothing. */
void leftovers_share(void);

/* For the daemon. The host's name is the one that its ranks are given. */
void leftovers_note_job(const char *nspace, const char *host_name);
void leftovers_forget_job(const char *nspace);

/* With a date of 0, all that is in it goes. Otherwise as leftovers_remove_dated. */
void leftovers_note_folder(const char *path, time_t date);
void leftovers_forget_folder(const char *path);

/* Removes the files that were last written at `date`, and empty folders. True if that was all. */
bool leftovers_remove_dated(char *folder, time_t date);

/* For the other, once the daemon is dead. */
void leftovers_remove(void);
