/* What libpmix asks of us. Each file fills in its own part of the table.
 *
 * Upcalls come on the loop, or on a thread of libpmix's own if it has one: see compat/events.h. So
 * each copies what it needs and posts the rest to the loop, where the callback is made. No call
 * into libpmix may wait for it.
 */
#pragma once

#include "orte/pmi/pmix/registry.h"

void clients_fill_module(pmix_server_module_t *module);
void collectives_fill_module(pmix_server_module_t *module);
void events_fill_module(pmix_server_module_t *module);
void queries_fill_module(pmix_server_module_t *module);
void spawn_fill_module(pmix_server_module_t *module);
void fetches_fill_module(pmix_server_module_t *module);
void names_fill_module(pmix_server_module_t *module);

void events_deliver(const notification_t *event);

/* A fence among these ranks has ended. Loop thread only. */
void fetches_note_fence(const proc_t *procs, size_t count);
