/* ras: which hosts and slots there are. */
#pragma once

#include "orte/job/request.h"
#include "orte/mca/ras/base/scheduler.h"

typedef struct {
    hosts_t hosts;         /* empty if there is no allocation */
    const char *scheduler; /* its name, if it forbids other hosts */
    const char *own_node;  /* what it calls this host, or NULL */
    bool holds_own_node; /* this process has all of that node's share, so it can run ranks itself */
} allocation_t;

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
} pool_t;

/* Works out the pool from the allocation, the hosts of the `files` and those that the request
 * names. Every alias of this host becomes one name, in the request too. */
bool ras_allocate(request_t *request, hosts_t *files, pool_t *pool, problem_t *problem);
