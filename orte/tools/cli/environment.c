#include "orte/tools/cli/environment.h"

#include <strings.h>

#include "opal/mca/params.h"
#include "orte/odls/environment.h"
#include "orte/runtime/forwarding.h"

typedef enum { FORWARD_NONE, FORWARD_WARN, FORWARD_TUNING, FORWARD_ALL, FORWARD_KINDS } forward_t;

/* Under a scheduler, as with Hydra, users expect everything to be forwarded. */
static bool choose_kind(const command_t *command, forward_t *kind, problem_t *problem)
{
    static const char *const names[] = {"none", "warn", "tuning", "all"};
    const param_t *param = params_find("odls_forward_env");
    const submission_t *submission = &command->submission;
    for (*kind = 0; *kind < FORWARD_KINDS && strcasecmp(param->value, names[*kind]) != 0;)
        ++*kind;
    if (*kind == FORWARD_KINDS)
        return refuse(problem, "odls_forward_env must be none, warn, tuning or all, not \"%s\"",
                      param->value);
    bool is_declined = *kind == FORWARD_NONE && param->source != SOURCE_FILE;
    if (command->forward_all || command->forward_none)
        *kind = command->forward_all ? FORWARD_ALL : FORWARD_NONE;
    else if (!is_declined && (submission->request.wraps || submission->options.scheduler))
        *kind = FORWARD_ALL;
    return true;
}

static bool is_set_for_any(const request_t *request, const char *name)
{
    for (size_t i = 0; i < request->segment_count; i++)
        if (env_get(&request->segments[i].program.env, name))
            return true;
    return false;
}

static void note_left_behind(submission_t *submission, const char *entry)
{
    char *name = xstrndup(entry, strcspn(entry, "="));
    if (!is_set_for_any(&submission->request, name))
        strv_add(&submission->unforwarded, name);
    free(name);
}

bool command_choose_forwarded(command_t *command, problem_t *problem)
{
    static const char *const always[] = {"OMPI_*", "PMIX_MCA_*", "MPIR_CVAR_*", NULL};
    submission_t *submission = &command->submission;
    forward_t kind;
    if (!choose_kind(command, &kind, problem))
        return false;
    for (char **entry = submission->env.items; entry && *entry; entry++) {
        bool is_tuning = variable_is_tuning(*entry);
        if ((kind == FORWARD_ALL || (kind == FORWARD_TUNING && is_tuning) ||
             env_entry_matches_any(*entry, always) || schedulers_describe_job(*entry)) &&
            !environment_is_local(*entry))
            strv_add(&submission->forwarded, *entry);
        else if (kind == FORWARD_WARN && is_tuning)
            note_left_behind(submission, *entry);
    }
    return true;
}
