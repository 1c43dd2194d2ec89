#include "orte/features/stacks/stacks.h"
#include "orte/hooks/hooks.h"
#include "orte/tools/cli/options.h"

static const option_t options[] = {
    {"--get-stack-traces", "", enable_feature, .feature = &stacks_feature,
     .help = "at the timeout, add the ranks' stacks"},
    {0},
};

COMMAND_HOOKS(stacks, .options = options, .heading = "Launching and diagnosing")
