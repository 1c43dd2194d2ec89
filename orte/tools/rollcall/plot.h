/* Draws time against daemons, or against bytes if the daemons do not vary, on logarithmic axes. */
#pragma once

#include "orte/tools/rollcall/results.h"

void plot_write_svg(FILE *out, const results_t *results);
