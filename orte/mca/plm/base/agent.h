/* A running launch agent, such as ssh or srun: its stdin, and the last words that it printed. */
#pragma once

#include "opal/util/problem.h"
#include "orte/net/link.h"

typedef struct agent agent_t;

typedef struct {
    void (*said)(void *context, const char *line);
    /* The daemon behind it asks to use its stdin and stdout. Takes the link. */
    void (*offers_link)(void *context, link_t *link);
    /* All that it printed has been passed to `said`. The callback may destroy the agent. */
    void (*exited)(void *context, int wait_status);
} agent_handlers_t;

agent_t *agent_start(loop_t *loop, const strv_t *argv, const strv_t *env,
                     const agent_handlers_t *handlers, void *context, problem_t *problem);
/* Only after `exited`, or as the process ends. */
void agent_destroy(agent_t *agent);

/* For bootstrap messages, which it repeats if a daemon asks. */
void agent_send(agent_t *agent, frame_t frame);
void agent_close_input(agent_t *agent);

/* SIGTERM now, and SIGKILL after `grace` seconds. */
void agent_stop(agent_t *agent, double grace);
bool agent_is_stopping(const agent_t *agent);

const char *agent_name(const agent_t *agent);

/* "ssh exited with status 255". Caller frees. */
char *agent_describe_exit(const agent_t *agent, int wait_status);
/* Whether an agent says by that status that there is no rollcalld to run. */
bool agent_lacks_daemon(int wait_status);
/* Its last few lines joined into one, or "". Caller frees. */
char *agent_last_words(const agent_t *agent);
