/* What the dataplane_ucx switches do to a list of transports, as UCX_TLS holds it. */
#pragma once

#include "opal/util/strv.h"

typedef struct {
    bool tcp, verbs, cuda_copy, cuda_ipc;
} ucx_switches_t;

/* All are off if the component is not installed. */
ucx_switches_t ucx_read_switches(void);

/* The one switch that takes anything away. */
static inline bool ucx_keeps_off_verbs(ucx_switches_t switches)
{
    return switches.tcp && !switches.verbs;
}

/* Whether a list of transports has any of InfiniBand's and RoCE's. */
bool ucx_list_has_verbs(const char *list);
/* Whether a list of devices, such as mlx5_0:1,mlx5_1:1, leaves no interface for TCP. */
bool ucx_names_only_rdma_ports(const char *devices);

/* `list` is "all", the names to use, or ^ and the names not to. So is the result, which the caller
 * frees. */
char *ucx_apply_switches(ucx_switches_t switches, const char *list);
