/* The daemons of one launch: what every one of them is told when it joins. */
#pragma once

#include "opal/util/codec.h"
#include "opal/util/idset.h"
#include "orte/job/hosts.h"
#include "orte/proto/question.h"
#include "orte/proto/secret.h"

/* Daemons are numbered from 0, the head's. */
#define DAEMON_HEAD 0U
#define DAEMON_ALL UINT32_MAX
#define DAEMON_UNKNOWN (UINT32_MAX - 1)

typedef enum {
    PLM_TREE,    /* each daemon starts its own children */
    PLM_CENTRAL, /* the head has the scheduler start them all, and passes on where their parents are
                  */
    PLM_EXTERNAL, /* somebody else starts them, and they dial the head */
    PLM_STYLES
} plm_style_t;

typedef struct {
    char *name; /* NULL while it is not known */
    char *user;
    uint32_t port;
    char *gpus;
} fleet_host_t;

/* The parameters that the head and the daemons go by, parsed once. */
typedef struct {
    double heartbeat_timeout; /* 0 for no heartbeats */
    double warn_after;        /* 0 for never */
    double sigkill_timeout;
    double link_timeout;
    uint64_t park_limit; /* in bytes, for each job */
    bool only_relays;    /* the data plane has no links of its own */
    bool seals_payloads;
    bool verbose;
} fleet_settings_t;

typedef struct {
    token_t id;
    secret_t secret; /* not packed: it travels only with an invitation */
    secret_t key;    /* of the data plane, and for reconnecting: it travels only on sealed links */
    uint32_t size, radix;
    fleet_host_t *hosts; /* by daemon */
    char *plm;           /* the component's name */
    plm_style_t style;
    char *scheduler;           /* the ras component whose allocation this is, or NULL */
    uint32_t launch_daemon;    /* that runs the launch host's ranks, if it has any */
    bool head_has_ranks;       /* or would have, in a job that used every host */
    char *grpcomm;             /* names, with commas: each takes what the one before declines */
    char *all_grpcomm;         /* likewise all that were selected, though no job gets past those */
    bytes_t **component_files; /* of those that the user named by their files */
    size_t component_file_count;
    char *daemon_path;
    bool standing;
    /* These two are the head's alone. */
    bool outlives_hosts; /* so that the scheduler must not end all for one */
    pid_t submitter;
    fleet_settings_t settings;
    strv_t params;        /* all that are set, for components */
    strv_t ucx_variables; /* mpirun's */
    /* By depth: the endpoints of each ancestor of this daemon, with blanks between. The first is
     * the one at which its child has reached it, or "-". */
    strv_t ancestors;
} fleet_t;

/* All but the hosts, which are left unknown. */
void code_fleet(codec_t *codec, fleet_t *fleet);
void fleet_clear(fleet_t *fleet);

/* The descriptions of `count` hosts from `first`. Those of a range such as n[1-999] take the space
 * of one. */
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

static inline bool fleet_may_run_ranks_on(const fleet_t *fleet, uint32_t daemon)
{
    return daemon != DAEMON_HEAD || fleet->head_has_ranks;
}

/* Has every daemon take part in the xcast of the hosts, and answer when that is over. */
extern const question_type_t hosts_question;
