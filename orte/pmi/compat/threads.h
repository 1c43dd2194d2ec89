/* Finds out whether libpmix could make its threads. If it cannot make its listener, it reports
 * success, and its clients wait for ever. For its progress thread it gives no reason.
 *
 * Needed by: libpmix 4.2.
 * Test: isolation.every_limit_on_processes_is_named
 */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "orte/pmi/compat/imports.h"

/* The errno of a thread that libpmix could not make, or 0. */
static atomic_int threads_error;

static int create_thread_noting_error(pthread_t *thread, const pthread_attr_t *attributes,
                                      void *(*run)(void *), void *argument)
{
    int error = pthread_create(thread, attributes, run, argument);
    if (error)
        threads_error = error;
    return error;
}

/* Before PMIx_server_init. */
static inline void threads_watch(void)
{
    imports_redirect("pthread_create", (import_t *) create_thread_noting_error);
}
