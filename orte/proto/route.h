/* The ways that the data plane has from one daemon to another. */
#pragma once

#include "opal/util/wire.h"

/* Best first. Those before ROUTE_RELAY are direct; the relay goes over the control tree. */
typedef enum { ROUTE_RDMA, ROUTE_TCP, ROUTE_RELAY, ROUTES } route_t;

static inline const char *route_name(route_t route)
{
    static const char *const names[] = {"RDMA", "TCP", "relay"};
    return names[route];
}

/* One daemon's proposal of a link to another. */
typedef struct {
    uint64_t attempt; /* only rises; modulo ROUTES it is the route */
    bool is_reply;    /* the sender has the receiver's address, and lets the receiver connect */
    span_t address;   /* the sender's on that route; none for the relay */
} link_offer_t;
