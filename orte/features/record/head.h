/* What an mpirun is told at its end besides the verdict: --timing, --summary and --record. */
#pragma once

#include "orte/head/session/family.h"
#include "orte/head/session/verdict.h"

void outcome_report(const head_parts_t *head, const family_t *family, const verdict_t *verdict);
