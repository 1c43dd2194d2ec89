/* This host's names and addresses. An endpoint is text: "10.0.0.1:4000" or "[fd00::1]:4000". */
#pragma once

#include <netinet/in.h>

#include "opal/util/problem.h"
#include "opal/util/strv.h"
#include "orte/runtime/params.h"

/* IPv4 addresses are kept in their IPv6 form, so that one comparison serves both. */
typedef struct in6_addr address_t;

/* False for NULL, and for other families. Any thread. */
bool network_address_of(const struct sockaddr *socket_address, address_t *address);

const char *network_host_name(void);

/* The names and addresses of this host that can be known without asking DNS. */
strv_t network_own_names(void);
bool network_is_own_name(const strv_t *own_names, const char *name);

/* Splits "HOST", "HOST:PORT" or "[HOST]:PORT". The port is 0 if there is none. Caller frees. */
bool endpoint_parse(const char *text, char **host, uint16_t *port);

/* Listens on the port that network_check_settings gives, and lists the endpoints to
 * tell others. Returns the socket, or -1. */
int network_listen(const fleet_params_t *params, uint16_t port, strv_t *endpoints,
                   problem_t *problem);

/* Checks the oob_tcp parameters and $PORT. `port` is 0 if any will do. */
bool network_check_settings(const fleet_params_t *params, uint16_t *port, problem_t *problem);

/* The interface that a connected socket uses, or NULL. Caller frees. */
char *network_interface_of(int fd);

/* Both ends' addresses, if the socket is TCP and not on loopback; or else NULL. Caller frees. */
void network_addresses_of(int fd, char **own, char **peer);
/* One that nothing is bound to just now, or 0. */
uint16_t network_find_free_port(void);

/* The other end's address, valid until the next call. */
const char *network_peer_of(int fd);
/* The endpoint that a socket has dialled, or "-". Caller frees. */
char *network_endpoint_of_peer(int fd);

void socket_set_no_delay(int fd);
