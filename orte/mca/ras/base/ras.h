/* ras: which hosts and slots there are. */
#pragma once

#include "orte/job/spec.h"
#include "orte/mca/ras/base/scheduler.h"

typedef struct {
    hosts_t hosts;         /* empty if there is no allocation */
    const char *scheduler; /* its name, if it forbids other hosts */
    const char *own_node;  /* what it calls this host, or NULL */
    bool holds_own_node; /* this process has all of that node's share, so it can run ranks itself */
    /* These two are for the component to read. */
    bool has_named_hosts; /* the command line has some */
    const fleet_params_t *params;
} allocation_t;

/* For schedulers that list their hosts plainly. `slots` is a number's text; NULL is an error. */
bool allocation_add(allocation_t *allocation, const char *name, const char *slots,
                    problem_t *problem);
/* The file that the variable names has a host's name on a line for each of its slots. */
bool allocation_read_file(allocation_t *allocation, const char *variable, problem_t *problem);
/* When all are added. If this host is one of them, mpirun is taken to have all of its share. */
bool allocation_grant(allocation_t *allocation, const char *scheduler, problem_t *problem);
/* The granted host that a user means by a name, or NULL. */
const host_entry_t *allocation_find(const allocation_t *allocation, const char *name);

typedef struct {
    /* Leaves the allocation empty if it has none to offer. */
    bool (*read_allocation)(allocation_t *allocation, problem_t *problem);
    const scheduler_t *scheduler; /* NULL if the component stands for none */
} ras_module_t;

/* The hosts that a launch starts daemons on, in the order that ranks fill them. */
typedef struct {
    hosts_t hosts;
    const host_entry_t *local; /* the one whose ranks the head could run itself, or NULL */
    const char *scheduler;     /* the ras component whose allocation they are, or NULL */
    host_entry_t bare;         /* has the slots of a host for which none are stated */
} pool_t;

/* Works out the pool from the allocation, the hosts of the `files` and those that the job spec
 * names. Every alias of this host becomes one name, in the job spec too. */
bool ras_allocate(const fleet_params_t *params, job_spec_t *spec, hosts_t *files, pool_t *pool,
                  problem_t *problem);
/* Parses a value of the parameter ras_default_slots. */
bool ras_read_default_slots(const char *value, host_entry_t *bare, problem_t *problem);
