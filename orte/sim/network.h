/* The simulator's network.
 *
 * A message holds its sender's port for overhead + size / bandwidth, travels for the latency, and
 * holds the receiver's port for as long. Between switches it also holds the uplink of each, for
 * size / uplink. A port takes messages in order of arrival, and begins on one as soon as its first
 * byte is there.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* In seconds, bytes, and bytes a second. */
typedef struct {
    double latency, overhead, bandwidth;
    double burst;   /* that a port which has been idle passes at once, as a rate limiter does */
    double window;  /* of a message, beyond which it holds both directions of a port; 0 for none */
    double connect; /* to open a link, before the first message between two daemons */
    uint32_t switch_size; /* daemons under each switch; 0 for one switch */
    double uplink;        /* of each switch, in each direction; 0 for no limit */
} network_model_t;

typedef enum { HOP_LINK, HOP_SENDER, HOP_UPLINK, HOP_DOWNLINK, HOP_RECEIVER, HOP_ARRIVED } hop_t;

typedef struct {
    uint32_t from, to;
    uint64_t bytes;
    hop_t next;
    double begin, end; /* of its time in the last port */
} transit_t;

typedef struct network network_t;

/* Borrows the model. */
network_t *network_create(const network_model_t *model, uint32_t daemons);
void network_destroy(network_t *network);
/* Takes the message through its next hop, and returns when it reaches the one after. */
double network_advance(network_t *network, transit_t *transit, double now);
