/* The interface of a dataplane component. It only moves bytes: order, proof of the secret, and
 * recovery from a broken link are the base's work. One instance for each process; loop thread only.
 */
#pragma once

#include "opal/util/problem.h"
#include "orte/oob/router.h"

/* What the base offers a component. None of it may be called from inside the module's functions. */
typedef struct {
    void *context;
    router_t *router;
    uint32_t daemon_count;
    /* Whether a message with this head may come in, before any memory is spent on its body. */
    bool (*admits)(void *context, span_t head, size_t body_size);
    /* A whole message: its head and then its body. */
    void (*arrived)(void *context, span_t message);
    void (*broken)(void *context, uint32_t peer, const char *why);
} transport_host_t;

typedef struct {
    /* `address` tells peers how to connect, and stays the component's. `host` is borrowed for good.
     */
    bool (*open)(const transport_host_t *host, span_t *address, problem_t *problem);
    /* NULL, with `disconnect`, for a transport that reaches every daemon as it is. */
    void (*connect)(uint32_t peer, span_t address);
    void (*disconnect)(uint32_t peer);
    /* Takes references to the spans' owners for as long as it needs them. */
    void (*send)(uint32_t peer, span_t head, span_t body);
} transport_module_t;
