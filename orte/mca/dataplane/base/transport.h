/* The interface of a dataplane component. It only moves bytes: order, proof of the secret, and
 * recovery from a broken link are the base's work. Loop thread only. */
#pragma once

#include "opal/util/loop.h"
#include "opal/util/problem.h"
#include "opal/util/wire.h"

/* What the base offers a component. None of it may be called from inside the module's functions. */
typedef struct {
    void *context;
    loop_t *loop;
    void *instance; /* for a transport that has several in one process */
    /* Whether a message with this head may come in, before any memory is spent on its body. */
    bool (*admits)(void *context, span_t head, size_t body_size);
    /* A whole message: its head and then its body. */
    void (*arrived)(void *context, span_t message);
    void (*broken)(void *context, uint32_t peer, const char *why);
} transport_host_t;

/* All are NULL in the component that stands for relaying over the control tree. */
typedef struct {
    /* `address` tells peers how to connect, and stays the component's. `host` is borrowed for good.
     */
    bool (*open)(const transport_host_t *host, span_t *address, problem_t *problem);
    void (*connect)(const transport_host_t *host, uint32_t peer, span_t address);
    void (*disconnect)(const transport_host_t *host, uint32_t peer);
    /* Takes references to the spans' owners for as long as it needs them. */
    void (*send)(const transport_host_t *host, uint32_t peer, span_t head, span_t body);
} transport_module_t;

typedef struct {
    const char *name;                 /* of the transport that was tried, or NULL */
    const transport_module_t *module; /* NULL if it was not loaded, and the problem says why */
    void *instance;
    bool may_relay;
} transport_choice_t;

/* Applies the parameter `dataplane`, and loads the best transport. */
transport_choice_t transport_choose(problem_t *problem);
/* Checks that parameter. */
bool transport_check(bool *only_relays, problem_t *problem);
