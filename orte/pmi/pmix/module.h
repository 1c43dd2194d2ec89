/* The PMIx host, which is a plugin so that jobs that never use PMIx never load libpmix.
 * Loop thread only. */
#pragma once

#include "orte/pmi/host.h"

typedef struct {
    /* Once. Borrows both arguments for good. */
    bool (*start)(const pmi_host_t *host, const char *folder, problem_t *problem);
    /* Takes a socket that compat/port.c has admitted. */
    void (*take_client)(int fd);
    /* Does nothing if the job has been added already, or is unknown. The host hears of a failure.
     */
    void (*add_job)(uint32_t id);
    void (*remove_job)(uint32_t id);
    /* Whether a removal is still going on. The host is told `settled` after each. */
    bool (*is_removing)(void);
    void (*serve)(proc_t owner, replier_t replier);
} pmix_module_t;
