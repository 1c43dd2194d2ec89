/* The grpcomm base, connected to the data plane. A step that cannot be sent or kept fails the job
 * that it belongs to, and no other. */
#pragma once

#include "orte/daemon/job_table.h"
#include "orte/mca/dataplane/base/dataplane.h"
#include "orte/mca/grpcomm/base/grpcomm.h"

/* The scope of collectives that belong to no job. */
enum { FLEET_SCOPE = 0 };

/* A transfer's scope is this and its number; see bulk/bulk.h. */
#define TRANSFER_SCOPES (UINT32_C(1) << 31)

typedef struct collectives collectives_t;

struct daemon_parts;

/* Borrows both. */
collectives_t *collectives_create(const struct daemon_parts *daemon,
                                  const grpcomm_choice_t *choice);
void collectives_destroy(collectives_t *collectives);
grpcomm_t *collectives_base(const collectives_t *collectives);

/* Steps for a transfer are kept until it is opened, and dropped once it is closed. Closing fails
 * its open collectives. */
void collectives_open_transfer(collectives_t *collectives, uint32_t number);
void collectives_close_transfer(collectives_t *collectives, uint32_t number);

typedef struct {
    uint64_t messages, bytes;
} traffic_t;

/* What this daemon has sent and received for one group of the fleet's own. */
typedef struct {
    grpcomm_group_t group;
    traffic_t sent, received;
    uint32_t steps; /* the longest chain of messages */
} meter_t;

/* Borrows the meter, until the next call, which may pass NULL. */
void collectives_meter(collectives_t *collectives, meter_t *meter);
/* Whether a collective that belongs to no job is under way. */
bool collectives_serve_fleet(const collectives_t *collectives);
