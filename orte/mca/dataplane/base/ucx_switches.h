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

/* `list` is "all", the names to use, or ^ and the names not to. So is the result, which the caller
 * frees. */
char *ucx_apply_switches(ucx_switches_t switches, const char *list);
