#include "orte/mca/dataplane/ucx/listener.h"

#include <errno.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <pthread.h>
#include <ucs/type/status.h>
#include <unistd.h>

#include "opal/sys/library.h"
#include "opal/util/containers.h"
#include "orte/net/network.h"

/* UCX's thread holds a lock of the worker's while it accepts, so a flood must not keep it here. */
enum { MOST_REFUSALS_IN_A_ROW = 16 };

typedef struct {
    address_t address;
    UT_hash_handle hh;
} allowed_t;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static allowed_t *allowed;

static bool is_allowed(const address_t *address)
{
    allowed_t *found;
    pthread_mutex_lock(&lock);
    HASH_FIND(hh, allowed, address, sizeof *address, found);
    pthread_mutex_unlock(&lock);
    return found != NULL;
}

static bool is_from_peer(int fd)
{
    struct sockaddr_storage peer = {0};
    address_t address;
    return getpeername(fd, (struct sockaddr *) &peer, &(socklen_t){sizeof peer}) == 0 &&
           network_address_of((struct sockaddr *) &peer, &address) && is_allowed(&address);
}

/* UCX closes its port for good after any error but EAGAIN, also one that a stranger has caused. */
static int accept_peer(int listener, struct sockaddr *address, socklen_t *length)
{
    for (int refusals = 0; refusals < MOST_REFUSALS_IN_A_ROW; refusals++) {
        int fd = accept(listener, address, length);
        if (fd < 0 ? errno != ECONNABORTED : is_from_peer(fd))
            return fd;
        if (fd >= 0)
            close(fd);
    }
    errno = EAGAIN;
    return -1;
}

bool listener_guard(void)
{
    return library_redirect((const void *) (uintptr_t) ucs_status_string, "accept",
                            (import_t *) accept_peer);
}

void listener_pack_own_addresses(packer_t *out, bool with_loopback)
{
    struct ifaddrs *interfaces = NULL;
    getifaddrs(&interfaces);
    address_t address;
    for (const struct ifaddrs *interface = interfaces; interface; interface = interface->ifa_next)
        if (network_address_of(interface->ifa_addr, &address) &&
            (with_loopback || !(interface->ifa_flags & IFF_LOOPBACK)))
            pack_raw(out, &address, sizeof address);
    freeifaddrs(interfaces);
}

void listener_allow(span_t addresses)
{
    address_t address;
    for (size_t at = 0; at + sizeof address <= addresses.size; at += sizeof address) {
        memcpy(&address, addresses.data + at, sizeof address);
        if (is_allowed(&address))
            continue;
        allowed_t *entry = xmemdup(&(allowed_t){.address = address}, sizeof *entry);
        pthread_mutex_lock(&lock);
        HASH_ADD(hh, allowed, address, sizeof address, entry);
        pthread_mutex_unlock(&lock);
    }
}
