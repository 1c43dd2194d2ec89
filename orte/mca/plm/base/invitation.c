#include "orte/mca/plm/base/invitation.h"

#include <sys/param.h>

#include "opal/mca/params.h"
#include "opal/util/text.h"

frame_t invitation_create(const fleet_t *fleet, const strv_t *endpoints, uint32_t first,
                          uint32_t count, const char *node_variable)
{
    /* With no stdin and stdout to fall back on, it is worth dialling for longer. */
    double seconds = node_variable ? MAX(10, param_seconds("plm_launch_timeout") / 2)
                                   : param_seconds("oob_tcp_connect_timeout");
    strv_t nodes = {0};
    for (uint32_t i = 0; node_variable && i < count; i++)
        strv_add(&nodes, fleet_name(fleet, first + i));
    frame_t frame = message_encode(
        &(message_t){MSG_INVITATION, .invitation = {NULL, fleet->secret, *endpoints, seconds, first,
                                                    node_variable, .nodes = nodes}});
    strv_clear(&nodes);
    return frame;
}

uint32_t invitation_own_number(const invitation_t *invitation)
{
    if (!*invitation->node_variable)
        return invitation->first;
    const char *node = getenv(invitation->node_variable);
    for (uint32_t i = 0; node && i < invitation->nodes.count; i++)
        if (same_text(invitation->nodes.items[i], node))
            return invitation->first + i;
    return DAEMON_UNKNOWN;
}
