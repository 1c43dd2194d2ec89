/* The real platform: this process, on this host. There is one, and it lasts as long as the process.
 */
#pragma once

#include "orte/hardware/gpus.h"
#include "orte/platform/platform.h"

/* Holds back the signals that are meant for ranks, until the platform is attached. */
void platform_block_signals(void);
/* Call it before making the loop. Returns the environment that children should get, as it was
 * before the daemon's own settings. */
strv_t platform_prepare_process(void);
/* Skips the libraries' destructors, which are slow and race with their threads. */
_Noreturn void platform_exit_process(int status);

/* Borrows the fleet and `env`. */
platform_t *platform_create(loop_t *loop, fleet_t *fleet, uint32_t self, const strv_t *env);
/* The environment that this process was started with. */
const strv_t *platform_environment(const platform_t *platform);
/* Takes the stdin that a launch agent has given this daemon, if it is not the control link. */
void platform_watch_agent(platform_t *platform, int input);

/* What one job's tasks are given, and must give back. */
typedef struct {
    overlay_t *overlay;
    const gpus_t *gpus;
    const char *home; /* may be NULL */
    strv_t env;       /* that its ranks inherit */
    int input;        /* mpirun's own stdin, or -1 */
} host_share_t;

host_share_t platform_admit_job(platform_t *platform, const job_t *job);
void platform_release_job(platform_t *platform, const job_t *job, host_share_t *share);
/* Those of all jobs that have been admitted and not released. */
uint32_t platform_rank_count(const platform_t *platform);
