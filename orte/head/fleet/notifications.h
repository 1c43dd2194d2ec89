/* PMIx events, on their way from the rank that raises one to the event's targets. */
#pragma once

#include "orte/head/parts.h"

/* Borrows the parts for good. */
void notifications_listen(head_parts_t *head);
