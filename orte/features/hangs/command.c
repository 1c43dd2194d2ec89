#include "orte/features/hangs/hangs.h"
#include "orte/hooks/hooks.h"
#include "orte/tools/cli/setters.h"

static const option_t options[] = {
    {"--hang-timeout", "SECONDS", set_param, .text = "errmgr_hang_timeout", .common = true,
     .help = "when no rank makes progress for so long, print the stacks and end the job"},
    {"--report-hang", "SECONDS", set_param, .text = "errmgr_report_hang",
     .help = "only print them, once for each hang"},
    {0},
};

static bool resolve(command_t *command, problem_t *problem)
{
    const job_params_t *params = &command->submission.options.params;
    if (params->errmgr_hang_timeout > 0 || params->errmgr_report_hang > 0)
        features_enable(&command->submission.features, &hangs_feature);
    return true;
}

COMMAND_HOOKS(hangs, .options = options, .heading = "Launching and diagnosing", .resolve = resolve)
