/* The fleet's hosts: which are up, what they have, and how much of it running jobs leave free. */
#pragma once

#include "orte/head/fleet/jobs.h"
#include "orte/head/plan.h"
#include "orte/head/report/timing.h"
#include "orte/overlay/reduction.h"

typedef struct inventory inventory_t;

/* Sets the fleet's size, hosts and launch daemon from the plan. fleet->daemons must be set
 * already. */
void inventory_number_hosts(const head_plan_t *plan, const char *own_name, fleet_t *fleet);

/* Borrows all. Hosts that join are added to the plan's pool. */
inventory_t *inventory_create(head_plan_t *plan, overlay_t *overlay, reducer_t *reducer,
                              const jobs_t *jobs);
void inventory_destroy(inventory_t *inventory);

/* True if this daemon was the last to come up. */
bool inventory_note_up(inventory_t *inventory, uint32_t daemon, const arrival_t *arrival);
/* Adds the latecomers that are up to the pool. False if there is none. Call it only while no job is
 * running, as a latecomer has not been told of the jobs that were launched before it came. */
bool inventory_enlist_latecomers(inventory_t *inventory);
/* Whether the daemon has joined after the launch, and is not in the pool yet. */
bool inventory_is_latecomer(const inventory_t *inventory, uint32_t daemon);
/* The latecomer that has a lost daemon's host name, or else the daemon itself. */
uint32_t inventory_successor(const inventory_t *inventory, uint32_t daemon);
/* Whether the host can run no more ranks. */
bool inventory_is_lost(const inventory_t *inventory, uint32_t daemon);
/* Where the ranks of a job can reach its rank 0: an address, or failing that a name. */
const char *inventory_address_of_rank_0(const inventory_t *inventory, const job_t *job);
/* The daemon is ending its jobs before it exits, so for new jobs its host counts as lost. */
void inventory_note_leaving(inventory_t *inventory, uint32_t daemon);
bool inventory_is_leaving(const inventory_t *inventory, uint32_t daemon);
/* The daemon could not be started, so its host counts as lost. */
void inventory_note_bad(inventory_t *inventory, uint32_t daemon, const char *why);
/* NULL for any other host. */
const char *inventory_why_bad(const inventory_t *inventory, uint32_t daemon);
/* Tells the daemons which switch each is under, if there are several. */
void inventory_share_switches(const inventory_t *inventory);
/* When the last daemon came up, and which it was; zero until then. */
milestone_t inventory_all_up(const inventory_t *inventory);
/* The hosts whose daemons are still being started, or "". */
phrase_t inventory_describe_coming(const inventory_t *inventory);
/* The names of the hosts that can run ranks, or with `lost` of the hosts that no longer can. */
strv_t inventory_list_hosts(const inventory_t *inventory, bool lost);

/* Spells the job spec's hosts as the pool does. ras has not done so for a spec that came to
 * standing daemons, or from a rank of the daemon `asker`. */
void inventory_adopt_names(const inventory_t *inventory, job_spec_t *spec, uint32_t asker);

/* Removes the lost hosts from each segment that also names a live host. */
void inventory_drop_lost_hosts(const inventory_t *inventory, job_spec_t *spec);

typedef enum { HOSTS_KNOWN, HOSTS_BEING_SURVEYED, HOSTS_UNFIT } readiness_t;
/* Finds out what must be known of the hosts to place the job spec. `surveyed` is triggered when a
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
/* If `is_rival` is NULL, every running job's slots count as taken. */
bool inventory_place(const inventory_t *inventory, const job_spec_t *spec, rival_fn *is_rival,
                     const void *context, placement_t *placement, problem_t *problem);

/* Counts a map's slots as busy, for a job that is about to be launched there. */
void inventory_reserve(inventory_t *inventory, const map_t *map);
bool inventory_has_reservations(const inventory_t *inventory);
void inventory_cancel_reservations(inventory_t *inventory);
