#include "orte/tools/cli/environment.h"

#include <strings.h>

#include "opal/mca/params.h"
#include "orte/odls/environment.h"
#include "orte/runtime/forwarding.h"

typedef enum { FORWARD_NONE, FORWARD_TUNING, FORWARD_ALL, FORWARD_KINDS } forward_t;

static bool choose_kind(const command_t *command, forward_t *kind, problem_t *problem)
{
    static const char *const names[] = {"none", "tuning", "all"};
    const char *wanted = command->submission.options.params.odls_forward_env;
    for (*kind = 0; *kind < FORWARD_KINDS && strcasecmp(wanted, names[*kind]) != 0;)
        ++*kind;
    if (*kind == FORWARD_KINDS)
        return refuse(problem, "odls_forward_env must be all, tuning or none, not \"%s\"", wanted);
    if (command->forward_all || command->forward_none)
        *kind = command->forward_all ? FORWARD_ALL : FORWARD_NONE;
    return true;
}

static bool is_forwarded(forward_t kind, const char *entry)
{
    static const char *const always[] = {"OMPI_*", "PMIX_MCA_*", "MPIR_CVAR_*", NULL};
    return (kind == FORWARD_ALL || (kind == FORWARD_TUNING && variable_is_tuning(entry)) ||
            env_entry_matches_any(entry, always) || schedulers_describe_job(entry)) &&
           !environment_is_local(entry);
}

bool command_choose_forwarded(command_t *command, problem_t *problem)
{
    submission_t *submission = &command->submission;
    forward_t kind;
    if (!choose_kind(command, &kind, problem))
        return false;
    for (char **entry = submission->env.items; entry && *entry; entry++)
        if (is_forwarded(kind, *entry))
            strv_add(&submission->forwarded, *entry);
    strv_extend(&command->plan.forwarded, submission->forwarded.items);
    return true;
}
