#include "orte/mca/dataplane/ucx/devices.h"

#include <fnmatch.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <sys/resource.h>

#include "opal/mca/params.h"
#include "opal/util/text.h"
#include "orte/hardware/fabric.h"
#include "orte/mca/dataplane/base/ucx_settings.h"
#include "orte/mca/dataplane/base/ucx_switches.h"
#include "orte/net/network.h"

static const char *own_list(void)
{
    return param_text("dataplane_ucx_net_devices");
}

/* A list is "all", the devices to use, or ^ and those not to. */
static bool names_devices(const char *list)
{
    return *list && *list != '^' && !same_text(list, "all");
}

/* "mlx5_0" stands for all its ports. */
static bool allows(const char *list, const char *device)
{
    strv_t entries = strv_split(list + (*list == '^'), ", ");
    char *card = xstrndup(device, strcspn(device, ":"));
    bool is_listed = false;
    for (size_t i = 0; i < entries.count; i++)
        is_listed |= fnmatch(entries.items[i], device, 0) == 0 || same_text(entries.items[i], card);
    free(card);
    strv_clear(&entries);
    return is_listed == names_devices(list);
}

/* Takes the list. */
static bool settle(opening_t *opening, strv_t *devices, const char *why_none)
{
    bool has_any = devices->count > 0;
    opening->detail = has_any ? strv_join(devices, ",") : why_none;
    strv_clear(devices);
    return has_any;
}

/* Only a user who has asked for RDMA is told that a host has none. */
static bool lack_rdma(opening_t *opening, const char *why)
{
    opening->detail = why;
    if (ucx_read_switches().verbs) {
        opening->warning = xasprintf("RDMA is not used, as %s", why);
        opening->cure = "check ibv_devinfo, or unset dataplane_ucx_infiniband and "
                        "dataplane_ucx_rdmacm";
    }
    return false;
}

bool devices_may_have_rdma(opening_t *opening)
{
    if (ucx_keeps_off_verbs(ucx_read_switches())) {
        opening->detail = "dataplane_ucx_tcp is set";
        return false;
    }
    return fabric_has_rdma_device() || lack_rdma(opening, "there is no RDMA device");
}

/* Each port pins memory, and one of each link layer reaches as many hosts as all would. The fastest
 * is taken, and of equals the first, so that like hosts agree. */
static bool is_best_of_its_kind(const rdma_port_t *port, const rdma_port_t *ports, size_t count,
                                const char *list)
{
    for (const rdma_port_t *other = ports; other < ports + count; other++)
        if (other->is_ethernet == port->is_ethernet && allows(list, other->name) &&
            (other->gbits > port->gbits || (other->gbits == port->gbits && other < port)))
            return false;
    return true;
}

static bool lack_locked_memory(opening_t *opening)
{
    struct rlimit limit;
    getrlimit(RLIMIT_MEMLOCK, &limit);
    opening->warning = xasprintf(
        "RDMA is not used, as the limit on locked memory (ulimit -Hl) is %llu kB, and it needs %d",
        (unsigned long long) limit.rlim_cur >> 10, UCX_LOCKED_BYTES_PER_PORT >> 10);
    opening->detail = "the limit on locked memory is too low";
    opening->cure = LOCKED_MEMORY_CURE;
    return false;
}

bool devices_choose_rdma(const char *site_list, opening_t *opening)
{
    const char *list = *own_list() ? own_list() : site_list;
    size_t count, wanted = 0;
    rdma_port_t *ports = fabric_list_active_ports(&count);
    strv_t chosen = {0};
    for (size_t i = 0; i < count; i++)
        if (allows(list, ports[i].name) &&
            (*own_list() || is_best_of_its_kind(&ports[i], ports, count, list)) &&
            fabric_may_lock(++wanted * UCX_LOCKED_BYTES_PER_PORT))
            strv_add(&chosen, ports[i].name);
    free(ports);
    return settle(opening, &chosen, NULL) ||
           (wanted > 0 ? lack_locked_memory(opening)
                       : lack_rdma(opening, count > 0 ? "the list of devices has no active port"
                                                      : "no RDMA port is active"));
}

/* Loopback leads to no other host. */
static strv_t list_interfaces(const char *list)
{
    strv_t names = {0};
    struct ifaddrs *interfaces = NULL;
    getifaddrs(&interfaces);
    for (const struct ifaddrs *interface = interfaces; interface; interface = interface->ifa_next)
        if ((interface->ifa_flags & (IFF_RUNNING | IFF_LOOPBACK)) == IFF_RUNNING &&
            network_address_of(interface->ifa_addr, &(address_t){0}) &&
            allows(list, interface->ifa_name) && !strv_contains(&names, interface->ifa_name))
            strv_add(&names, interface->ifa_name);
    freeifaddrs(interfaces);
    return names;
}

static bool lack_interface(opening_t *opening)
{
    opening->detail =
        xasprintf("dataplane_ucx_net_devices=%s names no interface that is up", own_list());
    return false;
}

bool devices_choose_tcp(const char *site_list, const char *interface, opening_t *opening)
{
    strv_t chosen = {0};
    if (*own_list() && !ucx_names_only_rdma_ports(own_list())) {
        chosen = list_interfaces(own_list());
        if (chosen.count == 0 && allows(own_list(), LOOPBACK_DEVICE))
            strv_add(&chosen, LOOPBACK_DEVICE);
        return settle(opening, &chosen, NULL) || lack_interface(opening);
    }
    if (!interface || !allows(site_list, interface))
        chosen = list_interfaces(site_list);
    if (chosen.count == 0 && !(interface && allows(site_list, interface)) &&
        !same_text(site_list, "all"))
        devices_note_ignored(opening, "UCX_NET_DEVICES", site_list);
    if (chosen.count == 0 && interface)
        strv_add(&chosen, interface);
    else if (chosen.count == 0)
        chosen = list_interfaces("all");
    return settle(opening, &chosen, "there is no network interface");
}

void devices_note_ignored(opening_t *opening, const char *variable, const char *value)
{
    if (opening->warning)
        return;
    opening->warning = xasprintf("%s=%s leaves the daemons no way to some hosts, so they use TCP",
                                 variable, value);
    opening->cure = "correct it, or set dataplane_ucx_tcp and dataplane_ucx_net_devices";
}
