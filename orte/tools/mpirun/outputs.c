#include "orte/tools/mpirun/outputs.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>

#include "opal/sys/files.h"

/* A folder that cannot be made or locked is left for the writing to find fault with. */
bool outputs_claim_folder(const command_t *command, problem_t *problem)
{
    if (!command->output_folder || command->submission.dry_run)
        return true;
    char *inside = xasprintf("%s/", command->output_folder);
    file_make_folders(inside);
    free(inside);
    int fd = open(command->output_folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return fd < 0 || flock(fd, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK ||
           refuse(problem,
                  "another job is writing its output to %s; give each job a folder of its own",
                  command->output_folder);
}
