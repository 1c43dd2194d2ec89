/* The daemons of one launch: what every one of them is told when it joins. */
#pragma once

#include "orte/job/hosts.h"
#include "orte/oob/secret.h"
#include "orte/oob/tree.h"

typedef enum {
    PLM_TREE,     /* each daemon starts its own children */
    PLM_CENTRAL,  /* the head starts them all, and passes on where their parents are */
    PLM_EXTERNAL, /* somebody else starts them, and they dial the head */
    PLM_STYLES
} plm_style_t;

typedef struct {
    char *name; /* NULL for a daemon that has yet to dial in */
    char *user;
    uint32_t port;
    char *gpus;
} fleet_host_t;

typedef struct {
    token_t id;
    secret_t secret; /* not packed: it travels only with an invitation */
    tree_t tree;
    fleet_host_t *hosts; /* by daemon */
    char *plm;           /* the component's name */
    plm_style_t style;
    char *scheduler;        /* the ras component whose allocation this is, or NULL */
    uint32_t launch_daemon; /* that runs the launch host's ranks, if it has any */
    char *grpcomm;
    char *daemon_path;
    bool standing;
    bool verbose;
    strv_t params;
} fleet_t;

void fleet_pack(packer_t *out, const fleet_t *fleet);
void fleet_unpack(unpacker_t *in, fleet_t *fleet);
void fleet_clear(fleet_t *fleet);

/* For messages, such as "n[3-4]". Caller frees. */
char *fleet_describe(const fleet_t *fleet, const uint32_t *daemons, size_t count);

static inline const char *fleet_name(const fleet_t *fleet, uint32_t daemon)
{
    return fleet->hosts[daemon].name ? fleet->hosts[daemon].name : "an unnamed host";
}
