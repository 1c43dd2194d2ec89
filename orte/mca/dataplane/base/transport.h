/* The interface of a dataplane component. It only moves bytes: order, proof of the key, the
 * choice of a route and recovery from a broken link are the base's work. Loop thread only. */
#pragma once

#include "opal/util/loop.h"
#include "opal/util/problem.h"
#include "opal/util/wire.h"
#include "orte/proto/route.h"

/* No message has a longer head. A route that cannot take one so long must not open. */
enum { TRANSPORT_LONGEST_HEAD = 224 };

/* What has come of opening a route on this host. It stays the component's, and does not change. */
typedef struct {
    span_t address; /* that tells peers how to connect; empty if the route has failed */
    /* The devices that it uses, or why it has failed. */
    const char *detail;
    /* What the user should hear of, and do about it. Both are NULL if all is as expected. */
    const char *warning, *cure;
} opening_t;

/* What the base offers a component. None of it may be called from inside the module's functions. */
typedef struct {
    void *context;
    loop_t *loop;
    void *instance;        /* for a transport that has several in one process */
    const char *interface; /* of the control link, or NULL */
    void (*opened)(void *context, route_t route, const opening_t *opening);
    /* Whether a message that starts so may come in, before any memory is spent on the rest. */
    bool (*admits)(void *context, span_t head, size_t body_size);
    /* A whole message: its head and then its body. */
    void (*arrived)(void *context, span_t message);
    void (*broken)(void *context, uint32_t peer, const char *why);
} transport_host_t;

/* All are NULL in the component that stands for relaying over the control tree. */
typedef struct {
    /* Once for each direct route. It returns at once, and leads to `opened` unless a device hangs.
     * `host` is borrowed for good. */
    void (*open)(const transport_host_t *host, route_t route);
    /* Lets the daemon that has this address connect. Until then nothing of its gets in. */
    void (*allow)(const transport_host_t *host, route_t route, span_t address);
    /* A peer has one link at a time. */
    void (*connect)(const transport_host_t *host, route_t route, uint32_t peer, span_t address);
    /* A link is drained if the peer has read all the data that was sent over it. */
    void (*disconnect)(const transport_host_t *host, uint32_t peer, bool is_drained);
    /* Takes references to the spans' owners for as long as it needs them. */
    void (*send)(const transport_host_t *host, uint32_t peer, span_t head, span_t body);
} transport_module_t;

typedef struct {
    const char *name;                 /* of the transport that was tried, or NULL */
    const transport_module_t *module; /* NULL if it was not loaded, and the problem says why */
    void *instance;
    bool may_relay;
    const char *interface; /* this and `instance` are for transport_host_t */
} transport_choice_t;

/* Loads the best transport. `wanted` is the value of the parameter `dataplane`. */
transport_choice_t transport_choose(const char *wanted, problem_t *problem);
/* Checks such a value. */
bool transport_check(const char *wanted, bool *only_relays, problem_t *problem);
