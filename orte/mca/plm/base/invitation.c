#include "orte/mca/plm/base/invitation.h"

#include "opal/mca/params.h"
#include "opal/util/text.h"

bytes_t *invitation_create(const fleet_t *fleet, const strv_t *endpoints, uint32_t first,
                           uint32_t count)
{
    bool has_stdio = fleet->style == PLM_TREE;
    packer_t message = message_begin(MSG_INVITATION);
    pack_text(&message, PACKAGE_VERSION);
    pack_raw(&message, &fleet->secret, sizeof fleet->secret);
    pack_strv(&message, endpoints);
    pack_seconds(&message, has_stdio ? param_seconds("oob_tcp_connect_timeout")
                                     : MAX(10, param_seconds("plm_launch_timeout") / 2));
    pack_u8(&message, has_stdio);
    pack_u32(&message, first);
    pack_u32(&message, count);
    for (uint32_t i = 0; i < count; i++)
        pack_text(&message, fleet->hosts[first + i].name);
    return message_finish(&message, DAEMON_HEAD, DAEMON_HEAD);
}

bool invitation_read(unpacker_t *in, const char *node, invitation_t *invitation, problem_t *problem)
{
    *invitation = (invitation_t){.daemon = DAEMON_UNKNOWN};
    const char *version = unpack_text(in);
    if (!in->failed && !same_text(version, PACKAGE_VERSION))
        return fail_with(problem, STATUS_RUNTIME,
                         "this is Rollcall " PACKAGE_VERSION
                         ", but mpirun is Rollcall %s; install the same version on every host",
                         version);
    unpack_raw(in, &invitation->secret, sizeof invitation->secret);
    invitation->endpoints = unpack_strv(in);
    invitation->dial_seconds = unpack_seconds(in);
    invitation->has_stdio = unpack_u8(in);
    uint32_t first = unpack_u32(in), count = unpack_count(in, 5);
    for (uint32_t i = 0; i < count; i++) {
        const char *name = unpack_text(in);
        if (invitation->has_stdio || (node && same_text(name, node)))
            invitation->daemon = first + i;
    }
    return !in->failed || fail_with(problem, STATUS_RUNTIME, "the invitation on stdin is damaged");
}
