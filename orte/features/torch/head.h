/* For --torch: where the ranks are to meet. That is a free port on the host of rank 0. */
#pragma once

#include "orte/head/parts.h"

typedef struct torch torch_t;

/* For one attempt at the job. NULL, which the rest take too, without --torch. Borrows all. */
torch_t *torch_create(const head_parts_t *head, const owner_t *owner);
void torch_destroy(torch_t *torch);

/* Whether the hosts have named their ports. If not, `done` will be triggered when they have. */
bool torch_ensure(torch_t *torch, watch_t *done);
/* Gives the job's programs the variables that all ranks have in common, unless -x has. */
void torch_describe(const torch_t *torch, job_t *job);
