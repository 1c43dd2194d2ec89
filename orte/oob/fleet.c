#include "orte/oob/fleet.h"

#include "opal/util/bounds.h"
#include "opal/util/hostlist.h"

void fleet_pack(packer_t *out, const fleet_t *fleet)
{
    pack_raw(out, &fleet->id, sizeof fleet->id);
    pack_u32(out, fleet->tree.radix);
    pack_u32(out, fleet->tree.size);
    for (const fleet_host_t *host = fleet->hosts; host < fleet->hosts + fleet->tree.size; host++) {
        pack_text(out, host->name);
        pack_text(out, host->user);
        pack_u32(out, host->port);
        pack_text(out, host->gpus);
    }
    pack_text(out, fleet->plm);
    pack_u32(out, fleet->style);
    pack_text(out, fleet->scheduler);
    pack_u32(out, fleet->launch_daemon);
    pack_text(out, fleet->grpcomm);
    pack_text(out, fleet->daemon_path);
    pack_u8(out, fleet->standing);
    pack_u8(out, fleet->verbose);
    pack_strv(out, &fleet->params);
}

void fleet_unpack(unpacker_t *in, fleet_t *fleet)
{
    unpack_raw(in, &fleet->id, sizeof fleet->id);
    fleet->id.text[sizeof fleet->id.text - 1] = '\0';
    fleet->tree.radix = unpack_below(in, MAX_HOSTS + 1);
    fleet->tree.size = unpack_count(in, 19);
    fleet->hosts = NEW_ARRAY(fleet_host_t, fleet->tree.size);
    for (fleet_host_t *host = fleet->hosts; host < fleet->hosts + fleet->tree.size; host++) {
        host->name = unpack_optional_text(in);
        host->user = unpack_optional_text(in);
        host->port = unpack_u32(in);
        host->gpus = unpack_optional_text(in);
    }
    fleet->plm = xstrdup(unpack_text(in));
    fleet->style = unpack_below(in, PLM_STYLES);
    fleet->scheduler = unpack_optional_text(in);
    fleet->launch_daemon = unpack_below(in, fleet->tree.size);
    fleet->grpcomm = xstrdup(unpack_text(in));
    fleet->daemon_path = xstrdup(unpack_text(in));
    fleet->standing = unpack_u8(in);
    fleet->verbose = unpack_u8(in);
    fleet->params = unpack_strv(in);
    in->failed |= fleet->tree.radix == 0 || fleet->tree.size == 0;
}

void fleet_clear(fleet_t *fleet)
{
    for (uint32_t i = 0; fleet->hosts && i < fleet->tree.size; i++) {
        free(fleet->hosts[i].name);
        free(fleet->hosts[i].user);
        free(fleet->hosts[i].gpus);
    }
    free(fleet->hosts);
    free(fleet->plm);
    free(fleet->scheduler);
    free(fleet->grpcomm);
    free(fleet->daemon_path);
    strv_clear(&fleet->params);
    *fleet = (fleet_t){0};
}

char *fleet_describe(const fleet_t *fleet, const uint32_t *daemons, size_t count)
{
    strv_t names = {0};
    for (size_t i = 0; i < count; i++)
        strv_add(&names, fleet_name(fleet, daemons[i]));
    char *text = hostlist_compress(&names);
    strv_clear(&names);
    return text;
}
