#include "orte/pmi/folder.h"

#include <errno.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "opal/sys/files.h"
#include "opal/util/text.h"
#include "orte/odls/leftovers.h"
#include "orte/proto/secret.h"

/* MPI libraries add to the path, in buffers of PATH_MAX or less. */
enum { LONGEST_PARENT = 1024 };

static char *folder;

void folder_remove(void)
{
    if (folder)
        file_remove_tree(folder);
}

/* A library's failed assertion must leave no files. This is not safe in a handler if it was malloc
 * that aborted, so the alarm ends a deadlock. */
static void remove_and_die(int number)
{
    signal(SIGALRM, SIG_DFL);
    alarm(2);
    folder_remove();
    raise(number);
}

static void try_parent(const char *parent)
{
    char *name = xasprintf("%s/rollcall.%s", parent, token_generate().text);
    if (strlen(parent) <= LONGEST_PARENT && mkdir(name, S_IRWXU) == 0) {
        folder = absolute_path(NULL, name);
        leftovers_note_folder(folder, REMOVE_ALL);
        struct sigaction action = {.sa_handler = remove_and_die, .sa_flags = (int) SA_RESETHAND};
        sigaction(SIGABRT, &action, NULL);
    }
    free(name);
}

const char *folder_get(const char *tmpdir, problem_t *problem)
{
    const char *parents[] = {tmpdir && *tmpdir ? tmpdir : "/tmp", "/tmp", "/var/tmp", "/dev/shm"};
    for (size_t i = 0; i < COUNT_OF(parents) && !folder; i++)
        try_parent(parents[i]);
    if (!folder)
        problem_set(problem, STATUS_RUNTIME, "cannot make a folder in %s or /tmp: %s; set TMPDIR",
                    parents[0], strerror(errno));
    return folder;
}
