#include "orte/tools/mpirun/command_hooks.h"

#include <unistd.h>

#include "orte/hooks/hooks.h"

bool features_prepare(command_t *command, problem_t *problem)
{
    bool ok = true;
    command->submission.pid = (uint32_t) getpid();
    FOR_EACH_HOOKS (hooks, command_hooks)
        ok = ok && (!hooks->prepare || hooks->prepare(command, problem));
    return ok;
}

int features_finish(const submission_t *submission, const failure_t *failure, int status)
{
    FOR_EACH_HOOKS (hooks, command_hooks)
        status = hooks->finish ? hooks->finish(submission, failure, status) : status;
    return status;
}
