#include "orte/net/network.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fnmatch.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <strings.h>
#include <unistd.h>

#include "opal/mca/params.h"
#include "opal/sys/files.h"
#include "opal/util/bounds.h"
#include "opal/util/loop.h"
#include "opal/util/text.h"

enum { IPV4_OFFSET = 12, ADDRESS_BITS = 128 };

static const address_t ipv4_prefix = {.s6_addr = {[10] = 0xff, [11] = 0xff}};

bool network_address_of(const struct sockaddr *socket_address, address_t *address)
{
    *address = ipv4_prefix;
    if (socket_address && socket_address->sa_family == AF_INET)
        memcpy(address->s6_addr + IPV4_OFFSET,
               &((const struct sockaddr_in *) socket_address)->sin_addr, 4);
    else if (socket_address && socket_address->sa_family == AF_INET6)
        *address = ((const struct sockaddr_in6 *) socket_address)->sin6_addr;
    else
        return false;
    return true;
}

static bool address_parse(const char *text, address_t *address)
{
    *address = ipv4_prefix;
    return inet_pton(AF_INET, text, address->s6_addr + IPV4_OFFSET) == 1 ||
           inet_pton(AF_INET6, text, address) == 1;
}

static const char *address_text(const address_t *address)
{
    static char text[INET6_ADDRSTRLEN];
    bool is_ipv4 = IN6_IS_ADDR_V4MAPPED(address);
    return inet_ntop(is_ipv4 ? AF_INET : AF_INET6, address->s6_addr + (is_ipv4 ? IPV4_OFFSET : 0),
                     text, sizeof text);
}

const char *network_host_name(void)
{
    static char name[MAX_NAME_LENGTH + 1];
    if (!*name && (gethostname(name, sizeof name - 1) != 0 || !*name))
        return "localhost";
    return name;
}

bool network_is_own_name(const strv_t *own_names, const char *name)
{
    address_t address;
    if (address_parse(name, &address)) {
        name = address_text(&address);
        if (after_prefix(name, "127.") || IN6_IS_ADDR_LOOPBACK(&address))
            return true;
    }
    for (size_t i = 0; i < own_names->count; i++)
        if (strcasecmp(own_names->items[i], name) == 0)
            return true;
    return false;
}

static bool add_aliases(void *context, char *line, size_t number, problem_t *problem)
{
    strv_t *names = context;
    line[strcspn(line, "#")] = '\0';
    strv_t words = strv_split(line, " \t");
    if (words.count > 1 && network_is_own_name(names, words.items[0]))
        strv_extend(names, words.items + 1);
    strv_clear(&words);
    return true;
}

/* The kernel describes every link to make this list, which is slow on a host with many containers,
 * and a launch needs it several times. So a fresh list is used again. It is valid until the next
 * call. */
static const struct ifaddrs *list_interfaces(void)
{
    enum { FRESH_SECONDS = 1 };
    static struct ifaddrs *interfaces;
    static double listed_at;
    if (interfaces && monotonic_seconds() - listed_at < FRESH_SECONDS)
        return interfaces;
    freeifaddrs(interfaces);
    if (getifaddrs(&interfaces) != 0)
        interfaces = NULL;
    listed_at = monotonic_seconds();
    return interfaces;
}

strv_t network_own_names(void)
{
    strv_t names = {0};
    const char *host = network_host_name();
    strv_add(&names, host);
    strv_take(&names, xstrndup(host, strcspn(host, ".")));
    strv_add(&names, "localhost");
    address_t address;
    for (const struct ifaddrs *interface = list_interfaces(); interface;
         interface = interface->ifa_next)
        if (network_address_of(interface->ifa_addr, &address))
            strv_add(&names, address_text(&address));
    lines_read("/etc/hosts", "hosts file", add_aliases, &names, &(problem_t){0});
    return names;
}

bool endpoint_parse(const char *text, char **host, uint16_t *port)
{
    const char *colon = strchr(text, ':'), *close = strchr(text, ']');
    const char *end = *text == '['                       ? close
                      : colon && !strchr(colon + 1, ':') ? colon
                                                         : text + strlen(text);
    const char *start = text + (*text == '[');
    const char *rest = end ? end + (*end == ']') : NULL;
    uint32_t number = 0;
    if (!end || end == start ||
        (*rest && (*rest != ':' || !parse_count(rest + 1, 1, UINT16_MAX, &number))))
        return false;
    *host = xstrndup(start, (size_t) (end - start));
    *port = (uint16_t) number;
    return true;
}

static char *endpoint_text(const char *host, uint16_t port)
{
    return xasprintf(strchr(host, ':') ? "[%s]:%u" : "%s:%u", host, port);
}

static bool subnet_parse(const char *text, address_t *network, uint32_t *bits)
{
    char *address = xstrndup(text, strcspn(text, "/"));
    bool ok = strchr(text, '/') && address_parse(address, network);
    free(address);
    uint32_t implied = ok && IN6_IS_ADDR_V4MAPPED(network) ? 8 * IPV4_OFFSET : 0;
    if (!ok || !parse_count(strchr(text, '/') + 1, 0, ADDRESS_BITS - implied, bits))
        return false;
    *bits += implied;
    return true;
}

static bool subnet_holds(const char *subnet, const address_t *address)
{
    address_t network;
    uint32_t bits;
    if (!subnet_parse(subnet, &network, &bits))
        return false;
    for (uint32_t bit = 0; bit < bits; bit++)
        if ((network.s6_addr[bit / 8] ^ address->s6_addr[bit / 8]) & 0x80 >> bit % 8)
            return false;
    return true;
}

static bool is_listed(const char *list, const char *interface, const address_t *address)
{
    strv_t items = strv_split(list, ", ");
    bool listed = false;
    for (size_t i = 0; i < items.count; i++)
        listed |=
            fnmatch(items.items[i], interface, 0) == 0 || subnet_holds(items.items[i], address);
    strv_clear(&items);
    return listed;
}

static bool is_offered(const fleet_params_t *params, const struct ifaddrs *interface,
                       const address_t *address)
{
    if (!(interface->ifa_flags & IFF_UP) || IN6_IS_ADDR_LINKLOCAL(address) ||
        is_listed(params->oob_tcp_if_exclude, interface->ifa_name, address))
        return false;
    if (*params->oob_tcp_if_include)
        return is_listed(params->oob_tcp_if_include, interface->ifa_name, address);
    return !(interface->ifa_flags & IFF_LOOPBACK);
}

static bool list_endpoints(const fleet_params_t *params, uint16_t port, strv_t *endpoints,
                           problem_t *problem)
{
    char *host;
    uint16_t mapped;
    if (endpoint_parse(params->oob_tcp_advertise, &host, &mapped)) {
        strv_take(endpoints, endpoint_text(host, mapped ? mapped : port));
        free(host);
        return true;
    }
    address_t address;
    for (const struct ifaddrs *interface = list_interfaces(); interface;
         interface = interface->ifa_next)
        if (network_address_of(interface->ifa_addr, &address) &&
            is_offered(params, interface, &address))
            strv_take(endpoints, endpoint_text(address_text(&address), port));
    return endpoints->count > 0 || !*params->oob_tcp_if_include ||
           refuse(problem, "oob_tcp_if_include is \"%s\", but %s has no such interface that is up",
                  params->oob_tcp_if_include, network_host_name());
}

static bool check_subnets(const char *param, const char *list, problem_t *problem)
{
    strv_t items = strv_split(list, ", ");
    bool ok = true;
    for (size_t i = 0; ok && i < items.count; i++)
        ok = !strchr(items.items[i], '/') ||
             subnet_parse(items.items[i], &(address_t){0}, &(uint32_t){0}) ||
             refuse(problem, "%s takes interface names and subnets such as 10.0.0.0/8, not \"%s\"",
                    param, items.items[i]);
    strv_clear(&items);
    return ok;
}

bool network_check_settings(const fleet_params_t *params, uint16_t *port, problem_t *problem)
{
    const char *advertised = params->oob_tcp_advertise, *assigned = getenv("PORT");
    char *host = NULL;
    if (*advertised && !endpoint_parse(advertised, &host, port))
        return refuse(problem, "oob_tcp_advertise must be ADDRESS or ADDRESS:PORT, not \"%s\"",
                      advertised);
    free(host);
    uint32_t number = params->oob_tcp_port;
    if (!params->oob_tcp_port_is_set && assigned && *assigned &&
        !parse_count(assigned, 0, UINT16_MAX, &number))
        return refuse(
            problem,
            "PORT must be a port number up to 65535, not \"%s\"; unset it, or set oob_tcp_port",
            assigned);
    *port = (uint16_t) number;
    return check_subnets("oob_tcp_if_include", params->oob_tcp_if_include, problem) &&
           check_subnets("oob_tcp_if_exclude", params->oob_tcp_if_exclude, problem);
}

typedef union {
    struct sockaddr any;
    struct sockaddr_in ipv4;
    struct sockaddr_in6 ipv6;
} socket_address_t;

/* One socket for IPv4 and IPv6, where the kernel has both. */
static int listen_everywhere(uint16_t *port)
{
    int flags = SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK;
    socket_address_t address = {.ipv6 = {.sin6_family = AF_INET6, .sin6_port = htons(*port)}};
    int fd = socket(AF_INET6, flags, 0);
    if (fd < 0) {
        address = (socket_address_t){.ipv4 = {.sin_family = AF_INET, .sin_port = htons(*port)}};
        fd = socket(AF_INET, flags, 0);
    }
    setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){0}, sizeof(int));
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    if (bind(fd, &address.any, sizeof address) != 0 || listen(fd, SOMAXCONN) != 0 ||
        getsockname(fd, &address.any, &(socklen_t){sizeof address}) != 0) {
        int error = errno;
        close(fd);
        errno = error;
        return -1;
    }
    *port = ntohs(address.ipv4.sin_port); /* the same field in both families */
    return fd;
}

int network_listen(const fleet_params_t *params, uint16_t port, strv_t *endpoints,
                   problem_t *problem)
{
    int fd = listen_everywhere(&port);
    if (fd < 0 && port == 0)
        problem_set(problem, STATUS_RUNTIME, "cannot open a control port on %s: %s",
                    network_host_name(), strerror(errno));
    else if (fd < 0)
        problem_set(problem, STATUS_REFUSED,
                    "cannot listen on port %u of %s, which %s names: %s; choose another, or set "
                    "oob_tcp_port to 0",
                    port, network_host_name(), params->oob_tcp_port ? "oob_tcp_port" : "PORT",
                    strerror(errno));
    else if (!list_endpoints(params, port, endpoints, problem))
        fd_close(&fd);
    return fd;
}

char *network_interface_of(int fd)
{
    socket_address_t local = {0};
    address_t wanted, address;
    if (getsockname(fd, &local.any, &(socklen_t){sizeof local}) != 0 ||
        !network_address_of(&local.any, &wanted))
        return NULL;
    char *name = NULL;
    for (const struct ifaddrs *interface = list_interfaces(); interface && !name;
         interface = interface->ifa_next)
        if (network_address_of(interface->ifa_addr, &address) &&
            IN6_ARE_ADDR_EQUAL(&address, &wanted))
            name = xstrndup(interface->ifa_name, strcspn(interface->ifa_name, ":"));
    return name;
}

const char *network_peer_of(int fd)
{
    socket_address_t peer = {0};
    address_t address;
    getpeername(fd, &peer.any, &(socklen_t){sizeof peer});
    return network_address_of(&peer.any, &address) ? address_text(&address) : "an unknown address";
}

char *network_endpoint_of_peer(int fd)
{
    socket_address_t peer = {0};
    getpeername(fd, &peer.any, &(socklen_t){sizeof peer});
    return peer.ipv4.sin_port ? endpoint_text(network_peer_of(fd), ntohs(peer.ipv4.sin_port))
                              : xstrdup("-");
}

void network_addresses_of(int fd, char **own, char **peer)
{
    socket_address_t local = {0};
    address_t address;
    bool is_of_use = getsockname(fd, &local.any, &(socklen_t){sizeof local}) == 0 &&
                     network_address_of(&local.any, &address) &&
                     !network_is_own_name(&(strv_t){0}, address_text(&address));
    *own = is_of_use ? xstrdup(address_text(&address)) : NULL;
    *peer = is_of_use ? xstrdup(network_peer_of(fd)) : NULL;
}

uint16_t network_find_free_port(void)
{
    uint16_t port = 0;
    int fd = listen_everywhere(&port);
    fd_close(&fd);
    return port;
}

void socket_set_no_delay(int fd)
{
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
}
