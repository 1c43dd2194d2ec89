/* The PMIx host, which is a plugin so that jobs that never use PMIx never load libpmix.
 * Loop thread only. */
#pragma once

#include "orte/pmi/compat/handshake.h"
#include "orte/pmi/host.h"

typedef struct {
    /* Once. Borrows the first two for good. `stores` is a value for PMIX_MCA_gds. */
    bool (*start)(const pmi_host_t *host, const char *folder, const char *stores,
                  problem_t *problem);
    /* Takes a socket that compat/port.c has admitted. */
    void (*take_client)(int fd, const pmix_client_t *client);
    /* Does nothing if the job has been added already, or is unknown. The host hears of a failure.
     */
    void (*add_job)(uint32_t id);
    void (*remove_job)(uint32_t id);
    /* Whether a removal is still going on. The host is told `settled` after each. */
    bool (*is_removing)(void);
    void (*serve)(proc_t owner, replier_t replier);
    /* As backend.h says, for a job that has been added. */
    void (*describe_store)(uint32_t id, replier_t replier);
    void (*deliver)(const notification_t *event);
} pmix_module_t;
