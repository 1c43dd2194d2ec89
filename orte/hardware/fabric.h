/* This host's fast networks. Any thread. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define LOCKED_MEMORY_CURE                                                                         \
    "set memlock to unlimited in /etc/security/limits.conf, or LimitMEMLOCK=infinity for the "     \
    "service that starts jobs"

/* Whether this host has a network or an accelerator that an MPI library might want to look for. It
 * errs on the side of yes. */
bool fabric_is_present(void);

bool fabric_has_rdma_device(void);

typedef struct {
    char name[80]; /* as "mlx5_0:1" */
    bool is_ethernet;
    double gbits;
} rdma_port_t;

/* In order of name. It asks the drivers, so it can hang. The caller frees the array. */
rdma_port_t *fabric_list_active_ports(size_t *count);

/* Raises the soft limit on locked memory to the hard one, for this process and its children. */
void fabric_raise_lock_limit(void);
/* Whether this process may pin so much, by its limit or by its privileges. */
bool fabric_may_lock(size_t bytes);
