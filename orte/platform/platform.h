/* What a daemon needs of its host and of its process. With tasks.h, and the launcher and the PMI
 * servers that it hands out, this is all that the head and the daemon know of the system.
 * test/simulation links another implementation, with hundreds of hosts in one process. */
#pragma once

#include "opal/sys/children.h"
#include "orte/mca/dataplane/base/transport.h"
#include "orte/mca/grpcomm/base/choice.h"
#include "orte/mca/plm/base/launcher.h"
#include "orte/mca/ras/base/scheduler.h"
#include "orte/net/dialer.h"
#include "orte/overlay/overlay.h"
#include "orte/pmi/pmi.h"
#include "orte/proto/survey.h"

typedef struct platform platform_t;

typedef struct {
    signal_fn *signalled;
    callback_fn *stray_exited;
} platform_handlers_t;

loop_t *platform_loop(const platform_t *platform);
/* Whose allocation the fleet is in, or NULL. */
const scheduler_t *platform_scheduler(const platform_t *platform);

/* Before any of the rest. From now on the process survives every signal that is meant for ranks,
 * and what it has to tell the user goes to the head. */
void platform_attach(platform_t *platform, overlay_t *overlay, const platform_handlers_t *handlers,
                     void *context);
/* The head is out of reach. `why` is NULL if that is no news. */
void platform_detach(platform_t *platform, const char *why);

/* As dial and dial_cancel, to reconnect to an ancestor. */
dialer_t *platform_dial(platform_t *platform, uint32_t ancestor, double seconds, dialed_fn *dialed,
                        void *context);
void platform_cancel_dial(platform_t *platform, dialer_t *dialer);
/* Whether the agent that started this daemon has ended, as it does with the daemon that ran it. */
bool platform_agent_has_gone(const platform_t *platform);

/* Both belong to the platform. */
launcher_t *platform_launch_children(platform_t *platform, const launcher_handlers_t *handlers,
                                     void *context);
pmi_t *platform_serve_pmi(platform_t *platform, const pmi_host_t *host);

/* As grpcomm_choice_load_named. */
bool platform_load_algorithm(platform_t *platform, const char *names, grpcomm_choice_t *choice,
                             problem_t *problem);
transport_choice_t platform_choose_transport(platform_t *platform, problem_t *problem);
/* Call it before a library starts a thread. */
void platform_prepare_for_threads(platform_t *platform);

/* As the scheduler says, or NULL. Caller frees. */
char *platform_switch_name(const platform_t *platform);
/* Adds this host's processors and GPUs, if they can be read. */
void platform_survey(platform_t *platform, const survey_t *survey, survey_answer_t *answer);
/* Whether so many more ranks would outnumber the cores. */
bool platform_is_crowded_by(platform_t *platform, uint32_t ranks);
/* As descendants_measure. */
usage_t platform_measure(platform_t *platform, uint32_t pid);

/* Whether this signal has reached the daemon's descendants too. */
bool platform_descendants_have_had(platform_t *platform, int number);
/* As strays_signal, for those of every job. */
size_t platform_signal_strays(platform_t *platform, int number);

/* At the head, before a job's launch: its ranks on the launch host get their mpirun's environment
 * and stdin. Both are copied. False if the stdin cannot get there. */
void platform_lend_environment(platform_t *platform, uint32_t job, const strv_t *env);
bool platform_lend_stdin(platform_t *platform, uint32_t job, int input);
