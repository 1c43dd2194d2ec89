#include "orte/features/torch/torch.h"
#include "orte/hooks/hooks.h"
#include "orte/tools/cli/options.h"

static const option_t options[] = {
    {"--torch", "", enable_feature, .feature = &torch_feature, .common = true,
     .help = "give the ranks the variables that torchrun would"},
    {0},
};

COMMAND_HOOKS(torch, .options = options, .heading = "Environment")
