#include "orte/features/stacks/stacks.h"
#include "orte/hooks/hooks.h"
#include "orte/tools/cli/options.h"

static const option_t options[] = {
    {"--get-stack-traces", "", enable_feature, .feature = &stacks_feature,
     .help = "print the ranks' stacks at --timeout, and before Slurm's time limit"},
    {0},
};

COMMAND_HOOKS(stacks, .options = options, .heading = "Launching and diagnosing")
