/* The fleet's hosts: which are up, what they have, and how much of it running jobs leave free. */
#pragma once

#include "orte/head/fleet/jobs.h"
#include "orte/head/plan.h"
#include "orte/head/report/timing.h"
#include "orte/overlay/reduction.h"

typedef struct inventory inventory_t;

/* Sets the fleet's size, hosts and launch daemon from the plan. Its `daemons` must be set. */
void inventory_number_hosts(const head_plan_t *plan, const char *own_name, fleet_t *fleet);

/* Borrows all. Hosts that join are added to the plan's pool. */
inventory_t *inventory_create(head_plan_t *plan, overlay_t *overlay, reducer_t *reducer,
                              const jobs_t *jobs);
void inventory_destroy(inventory_t *inventory);

/* True if it was the last. */
bool inventory_note_up(inventory_t *inventory, uint32_t daemon, const char *switch_name);
/* Its daemon is ending its jobs in order to exit, so for new ones it counts as lost. */
void inventory_note_leaving(inventory_t *inventory, uint32_t daemon);
bool inventory_is_leaving(const inventory_t *inventory, uint32_t daemon);
/* By daemon; NULL unless the hosts are under several. The caller frees the array. */
uint32_t *inventory_number_switches(const inventory_t *inventory);
/* When the last daemon came up, and which it was; zero until then. */
milestone_t inventory_all_up(const inventory_t *inventory);
/* The hosts whose daemons are still being started, or "". */
phrase_t inventory_describe_coming(const inventory_t *inventory);
/* The names of those that can run ranks, or could until they were lost. */
strv_t inventory_list_hosts(const inventory_t *inventory, bool lost);

/* Spells the request's hosts as the pool does. They have not been through ras if it came to
 * standing daemons, or from a rank of the daemon `asker`. */
void inventory_adopt_names(const inventory_t *inventory, job_spec_t *spec, uint32_t asker);

/* From each segment that names another host too. */
void inventory_drop_lost_hosts(const inventory_t *inventory, job_spec_t *spec);

typedef enum { HOSTS_KNOWN, HOSTS_BEING_SURVEYED, HOSTS_UNFIT } readiness_t;
/* Finds out what must be known of the hosts to place the request. `surveyed` is triggered when a
 * survey has ended. */
readiness_t inventory_prepare(inventory_t *inventory, const job_spec_t *spec, watch_t *surveyed,
                              problem_t *problem);
bool inventory_is_surveying(const inventory_t *inventory);

/* As inventory_prepare, for the number of slots alone. */
void inventory_learn_slots(inventory_t *inventory, watch_t *surveyed);
typedef struct {
    uint32_t total, free;
} slots_t;
/* None for a host that is lost, or runs no ranks. */
slots_t inventory_count_slots(const inventory_t *inventory, uint32_t daemon);

/* Whether a job's slots count as taken. */
typedef bool rival_fn(const void *context, const running_job_t *job);
typedef struct {
    map_t map;
    uint32_t all_slots;
} placement_t;
/* With NULL for `is_rival`, every job's do. */
bool inventory_place(const inventory_t *inventory, const job_spec_t *spec, rival_fn *is_rival,
                     const void *context, placement_t *placement, problem_t *problem);
