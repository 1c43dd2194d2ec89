/* An ordered list of hosts as a user or a scheduler names them. Names are opaque. */
#pragma once

#include "opal/util/codec.h"
#include "opal/util/containers.h"
#include "opal/util/problem.h"

typedef struct host_entry {
    char *name;
    char *user;         /* for the launch agent, or NULL */
    uint32_t port;      /* for the launch agent, or 0 */
    uint32_t slots;     /* 0 for one per core */
    bool counted;       /* the slots were stated, and are not just a default */
    uint32_t max_slots; /* 0 for no limit */
    uint32_t width;     /* hardware threads that the scheduler gave each rank, or 0 */
    char *gpus;         /* a count or a list of devices, or NULL */
    char *switch_name;  /* or its rack's; may be NULL */
    char *origin;       /* where the slots came from, for messages */
    UT_hash_handle hh;
} host_entry_t;

/* Zero is the empty list. */
typedef struct {
    host_entry_t *table;
    host_entry_t **items;
    size_t count;
    uint64_t slots; /* as they were added */
} hosts_t;

void hosts_clear(hosts_t *hosts);
host_entry_t *hosts_find(const hosts_t *hosts, const char *name);

/* Copies the entry. A name that is there already keeps its place, and the slots add up. */
host_entry_t *hosts_add(hosts_t *hosts, const host_entry_t *entry);

/* Adds what "[user@]name[:slots]" stands for; the name may have ranges. `base` has the rest. */
bool hosts_add_spec(hosts_t *hosts, const char *spec, const host_entry_t *base, problem_t *problem);

/* The same for a list such as -H takes, where each bare mention is one slot. */
bool hosts_add_list(hosts_t *hosts, const char *list, const char *origin, problem_t *problem);

/* The name to use instead, which is copied. */
typedef const char *rename_fn(void *context, const char *name);
/* Hosts that end up with one name are merged, as by hosts_add. */
void hosts_rename(hosts_t *hosts, rename_fn *new_name, void *context);

void code_hosts(codec_t *codec, hosts_t *hosts);
