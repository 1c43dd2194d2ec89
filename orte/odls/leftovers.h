/* What a daemon would leave on its host, were it killed: its folders, and its jobs' processes and
 * shared memory. The list is in memory that it shares with a process that is to outlive it: its
 * supervisor, its cleaner, or mpirun. */
#pragma once

/* Before the fork that parts the two. Without it, the rest do nothing. */
void leftovers_share(void);

/* For the daemon. The host's name is the one that its ranks are given. */
void leftovers_note_job(const char *nspace, const char *host_name);
void leftovers_forget_job(const char *nspace);

/* Everything in it, or only what its copy_list.h has. */
typedef enum { REMOVE_ALL, REMOVE_COPIES } removal_t;

void leftovers_note_folder(const char *path, removal_t removal);
void leftovers_forget_folder(const char *path);

/* For the other, once the daemon is dead. */
void leftovers_remove(void);
