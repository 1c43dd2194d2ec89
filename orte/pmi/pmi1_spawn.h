/* One PMI-1 client's spawn, from its commands to a job spec. It is parsed away from the loop, since
 * an info key may name a file of further keys. */
#pragma once

#include "opal/sys/blocking.h"
#include "orte/job/spec.h"

/* Borrows the spec, or else the reason why there is none. */
typedef void spawn_parsed_fn(void *context, const job_spec_t *spec, const char *refusal);

/* Zero has no commands. */
typedef struct {
    struct spawn_commands *commands;
    call_t *parser;
    spawn_parsed_fn *parsed;
    void *context;
} pmi1_spawn_t;

void pmi1_spawn_add(pmi1_spawn_t *spawn, const strv_t *fields);
/* Uses up the commands, of which there must be some. It may call back at once. */
void pmi1_spawn_parse(pmi1_spawn_t *spawn, loop_t *loop, const char *wdir, spawn_parsed_fn *parsed,
                      void *context);
void pmi1_spawn_clear(pmi1_spawn_t *spawn);
