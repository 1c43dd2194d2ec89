/* The port that a daemon's children dial at the launch, and that any daemon below it dials when it
 * has lost its link. The ranks may need a port that the user has named, so such a port is held only
 * while a daemon may dial. */
#pragma once

#include "orte/net/listener.h"

typedef struct control_port control_port_t;

/* Borrows its arguments. The port is not open yet. */
control_port_t *control_port_create(loop_t *loop, const fleet_t *fleet,
                                    const listener_handlers_t *handlers, void *context);
void control_port_destroy(control_port_t *port);

/* `is_dialled_unasked`: the daemons get the port from their own settings, and not from us. */
bool control_port_begin_launch(control_port_t *port, bool is_dialled_unasked, problem_t *problem);
void control_port_end_launch(control_port_t *port);
const strv_t *control_port_endpoints(const control_port_t *port);

void control_port_expect(control_port_t *port, uint32_t daemon);
void control_port_stop_expecting(control_port_t *port, uint32_t daemon);
