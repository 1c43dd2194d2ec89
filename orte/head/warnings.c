#include "orte/head/warnings.h"

#include "opal/util/text.h"
#include "orte/rmaps/rmaps.h"

void warn_of_placement(const fleet_t *fleet, const owner_t *owner, const request_t *request,
                       const map_t *map)
{
    if (owner->jobs_launched > 0 || owner->restart_count > 0)
        return;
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
    char *hosts = count ? fleet_describe(fleet, daemons, count) : NULL;
    if (hosts)
        connection_tell(owner->connection,
                        "ranks on %s are not bound, as %s; --bind-to core:overload-allowed binds "
                        "them, and --bind-to none says nothing",
                        hosts, unbound_reason(why));
    free(hosts);
    free(daemons);
    free(asks);
}
