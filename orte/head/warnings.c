#include "orte/head/warnings.h"

#include "opal/util/text.h"
#include "orte/rmaps/rmaps.h"

/* Takes the list. */
static char *describe_hosts(const fleet_t *fleet, uint32_t *daemons, size_t count)
{
    char *hosts = count ? fleet_describe(fleet, daemons, count) : NULL;
    free(daemons);
    return hosts;
}

static void warn_of_unbound(const fleet_t *fleet, const owner_t *owner, const request_t *request,
                            const map_t *map)
{
    bool *asks = NEW_ARRAY(bool, request->segment_count);
    for (size_t i = 0; i < request->segment_count; i++)
        asks[i] = rmaps_asks_for_binding(request, &request->segments[i]);
    uint32_t *daemons = NULL;
    size_t count = 0;
    unbound_t why = UNBOUND_HAS_WHOLE_HOST;
    for (uint32_t rank = 0; rank < map->size; rank++) {
        if (asks[map->program[rank]] && map->unbound[rank] != UNBOUND_HAS_WHOLE_HOST) {
            *APPEND(daemons, count) = map->host[rank];
            why = map->unbound[rank];
        }
    }
    char *hosts = describe_hosts(fleet, daemons, count);
    if (hosts)
        connection_tell(owner->connection,
                        "ranks on %s are not bound, as %s; --bind-to core:overload-allowed binds "
                        "them, and --bind-to none says nothing",
                        hosts, unbound_reason(why));
    free(hosts);
    free(asks);
}

static void warn_of_variables(const fleet_t *fleet, const owner_t *owner, const map_t *map)
{
    const strv_t *names = &owner->submission->unforwarded;
    uint32_t *daemons = NULL;
    size_t count = 0;
    for (uint32_t rank = 0; names->count > 0 && rank < map->size; rank++)
        if (map->host[rank] != DAEMON_HEAD)
            *APPEND(daemons, count) = map->host[rank];
    char *hosts = describe_hosts(fleet, daemons, count), *list = strv_join(names, ", ");
    if (hosts)
        connection_tell(
            owner->connection,
            "%s %s set here but not forwarded to %s; pass -x %s, or put odls_forward_env = tuning "
            "(or none, for silence) in ~/.rollcall/mca-params.conf",
            list, names->count == 1 ? "is" : "are", hosts, names->count == 1 ? list : "for each");
    free(list);
    free(hosts);
}

void warn_of_placement(const fleet_t *fleet, const owner_t *owner, const request_t *request,
                       const map_t *map)
{
    if (owner->jobs_launched > 0 || owner->restart_count > 0)
        return;
    warn_of_unbound(fleet, owner, request, map);
    warn_of_variables(fleet, owner, map);
}
