/* The daemons of one launch: what every one of them is told when it joins. */
#pragma once

#include "opal/util/codec.h"
#include "opal/util/idset.h"
#include "orte/job/hosts.h"
#include "orte/proto/question.h"
#include "orte/proto/secret.h"
#include "orte/runtime/params.h"

/* Daemons are numbered from 0, the head's. */
#define DAEMON_HEAD 0U
#define DAEMON_ALL UINT32_MAX
#define DAEMON_UNKNOWN (UINT32_MAX - 1)

/* What the plm component says of the daemons that it starts. Zero is right for a remote shell. */
typedef struct {
    /* The scheduler has started each daemon as a task of a job step, the launch host's too. It
     * signals the ranks itself, and gives each daemon the variables of its own host. */
    bool are_tasks;
    bool inherit_limits;       /* they inherit the limits of mpirun that the site passes on */
    bool lack_supervisors;     /* no agent runs for one daemon alone, so none forks a supervisor */
    bool have_own_stderr;      /* somebody else has started them, and reads what they print */
    bool need_all_hosts;       /* in their welcome, before they can start their own children */
    bool agent_passes_signals; /* so the head must not be among mpirun's descendants */
} daemon_traits_t;

typedef struct {
    char *name; /* NULL while it is not known */
    char *user;
    uint32_t port;
    char *gpus;
} fleet_host_t;

typedef struct {
    token_t id;
    secret_t secret; /* not packed: it travels only with a bootstrap message */
    secret_t key;    /* of the data plane, and for reconnecting: it travels only on sealed links */
    uint32_t size, radix;
    uint32_t vacancies; /* so many of the last numbers are for daemons that join after the launch */
    fleet_host_t *hosts; /* by daemon */
    char *plm;           /* the component's name */
    daemon_traits_t daemons;
    char *scheduler;           /* the ras component whose allocation this is, or NULL */
    uint32_t launch_daemon;    /* that runs the launch host's ranks, if it has any */
    bool head_has_ranks;       /* or would have, in a job that used every host */
    char *grpcomm;             /* names, with commas: each takes what the one before declines */
    char *all_grpcomm;         /* likewise all that were selected, though no job gets past those */
    bytes_t **component_files; /* of the components that the user named by file */
    size_t component_file_count;
    char *daemon_path;
    bool standing;
    /* These three are the head's alone. */
    bool may_start_short; /* daemons that do not join in time leave vacancies */
    bool outlives_hosts;  /* so the scheduler must not end all daemons when one is lost */
    pid_t submitter;
    fleet_params_t params;
    strv_t component_params; /* as NAME=value: all that are set, to find and tune components */
    bool only_relays;        /* the data plane has no links of its own */
    bool verbose;
    strv_t ucx_variables; /* mpirun's */
    /* By depth: the endpoints of each ancestor of this daemon, with blanks between. The first is
     * the one at which its child has reached it, or "-". */
    strv_t ancestors;
} fleet_t;

/* All but the hosts, which are left unknown. */
void code_fleet(codec_t *codec, fleet_t *fleet);
void fleet_clear(fleet_t *fleet);

/* The descriptions of `count` hosts from `first`. A range such as n[1-999] takes the space of one
 * host. */
bytes_t *fleet_encode_hosts(const fleet_t *fleet, uint32_t first, uint32_t count);
bool fleet_decode_hosts(fleet_t *fleet, span_t encoded);
/* Whether the list is too long for the head to send to every daemon itself, so that it follows by
 * xcast. Each welcome then has only the daemon's own host. */
bool fleet_hosts_need_xcast(const fleet_t *fleet, size_t encoded_size);

/* For messages, such as "n[3-4]". Takes the set. */
phrase_t fleet_phrase(const fleet_t *fleet, idset_t daemons);

static inline const char *fleet_name(const fleet_t *fleet, uint32_t daemon)
{
    return fleet->hosts[daemon].name ? fleet->hosts[daemon].name : "an unnamed host";
}

/* The daemons that the launch waits for, the head's included. Higher numbers are latecomers'. */
static inline uint32_t fleet_launch_size(const fleet_t *fleet)
{
    return fleet->size - fleet->vacancies;
}

static inline bool fleet_may_run_ranks_on(const fleet_t *fleet, uint32_t daemon)
{
    return daemon != DAEMON_HEAD || fleet->head_has_ranks;
}

/* Has every daemon take part in the xcast of the hosts, and answer when that is over. */
extern const question_type_t hosts_question;
