/* PMI-2's node attributes: values that a job's ranks on one host share without a barrier. */
#pragma once

#include "orte/pmi/simple/space.h"

/* Finishes the requests that wait for it. */
void node_attribute_put(space_t *space, const char *name, const char *value);
/* NULL if there is none. */
const char *node_attribute_get(const space_t *space, const char *name);
/* Takes the request, and finishes it once the attribute has been put, which it must not be yet. It
 * fails at once if all of the host's other ranks are waiting for attributes too. */
void node_attribute_await(request_t *request, const char *name);

/* Adds the attributes that ranks are waiting for. */
void node_attributes_describe(const space_t *space, roll_answer_t *roll);
void node_attributes_destroy(space_t *space);
