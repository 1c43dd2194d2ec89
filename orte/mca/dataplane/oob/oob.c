/* Relays data plane messages over the control tree, which reaches every daemon already. The base
 * does that itself, where this component is selected. */
#include <rollcall/mca.h>

#include "orte/mca/dataplane/base/transport.h"

ROLLCALL_DESCRIPTOR = {
    ROLLCALL_COMPONENT("dataplane", "oob"),
    .priority = 10,
    .enabled = true,
    .description =
        "Relays collectives over the control tree; takes over any link that UCX cannot make",
};

ROLLCALL_MODULE(transport_module_t) = {0};
