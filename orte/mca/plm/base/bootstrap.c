#include "orte/mca/plm/base/bootstrap.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/param.h>
#include <unistd.h>

#include "opal/mca/params.h"
#include "opal/sys/files.h"
#include "opal/util/text.h"

static frame_t encode(const fleet_t *fleet, const strv_t *endpoints, uint32_t first, uint32_t count,
                      const char *node_variable, bool has_stdio)
{
    /* With no stdin and stdout to fall back on, it is worth dialling for longer. */
    double seconds = has_stdio ? fleet->params.oob_tcp_connect_timeout
                               : MAX(10, fleet->params.plm_launch_timeout / 2);
    strv_t nodes = {0};
    for (uint32_t i = 0; node_variable && i < count; i++)
        strv_add(&nodes, fleet_name(fleet, first + i));
    frame_t frame = message_encode(&(message_t){.type = MSG_BOOTSTRAP,
                                                .bootstrap = {.secret = fleet->secret,
                                                              .endpoints = *endpoints,
                                                              .dial_seconds = seconds,
                                                              .first = first,
                                                              .node_variable = node_variable,
                                                              .nodes = nodes,
                                                              .parent_key = handshake_own_key()}});
    strv_clear(&nodes);
    return frame;
}

frame_t bootstrap_create(const fleet_t *fleet, const strv_t *endpoints, uint32_t first,
                         uint32_t count, const char *node_variable)
{
    return encode(fleet, endpoints, first, count, node_variable, !node_variable);
}

char *bootstrap_write(const fleet_t *fleet, const strv_t *endpoints, uint32_t daemon,
                      const strv_t *env, problem_t *problem)
{
    const char *named = fleet->params.plm_invitation_dir, *home = env_get(env, "HOME");
    char *folder = absolute_path(NULL, *named ? named
                                       : home ? home
                                              : "."),
         *path = xasprintf("%s/.rollcall-bootstrap.XXXXXX", folder);
    frame_t frame = encode(fleet, endpoints, daemon, 1, NULL, false);
    int fd = mkostemp(path, O_CLOEXEC);
    bool ok = fd >= 0 && write_fully(fd, frame.head->data, frame.head->size);
    if ((fd >= 0 && close(fd) != 0) || !ok) {
        problem_set(problem, STATUS_RUNTIME,
                    "cannot leave the daemons their secret in %s: %s; set plm_invitation_dir to a "
                    "folder that all hosts share",
                    folder, strerror(errno));
        if (fd >= 0)
            unlink(path);
        replace_text(&path, NULL);
    }
    frame_unref(frame);
    free(folder);
    return path;
}

seal_t *link_opening_seal(const link_opening_t *child, public_key_t parent_key, role_t role)
{
    handshake_t handshake = {.child_key = child->key, .parent_key = parent_key};
    memcpy(handshake.child_nonce, child->nonce, sizeof child->nonce);
    return seal_create(&handshake, "", role);
}

uint32_t bootstrap_own_number(const bootstrap_t *bootstrap)
{
    if (!*bootstrap->node_variable)
        return bootstrap->first;
    const char *node = getenv(bootstrap->node_variable);
    for (uint32_t i = 0; node && i < bootstrap->nodes.count; i++)
        if (same_text(bootstrap->nodes.items[i], node))
            return bootstrap->first + i;
    return DAEMON_UNKNOWN;
}
