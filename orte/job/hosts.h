/* An ordered list of hosts as a user or a scheduler names them. Names are opaque. */
#pragma once

#include "opal/util/codec.h"
#include "opal/util/containers.h"
#include "opal/util/problem.h"
#include "orte/hardware/topology.h"

typedef struct host_entry {
    char *name;
    char *user;         /* for the launch agent, or NULL */
    uint32_t port;      /* for the launch agent, or 0 */
    uint32_t slots;     /* 0 for one per core */
    level_t slot_level; /* with 0 slots: a slot for each of these instead, unless LEVEL_HOST */
    bool counted;       /* the slots were stated, and are not just a default */
    uint32_t max_slots; /* 0 for no limit */
    uint32_t width;     /* hardware threads that the scheduler gave each rank, or 0 */
    char *gpus;         /* a count or a list of devices, or NULL */
    char *binding;      /* in one of Hydra's forms, or NULL */
    char *switch_name;  /* or its rack's; may be NULL */
    char *origin;       /* where the slots came from, for messages */
    uint32_t position;  /* in its list */
    UT_hash_handle hh;
} host_entry_t;

/* One time that a host was named. */
typedef struct {
    host_entry_t *entry;
    uint32_t slots; /* that it added; at least 1 */
} mention_t;

/* Zero is the empty list. */
typedef struct {
    host_entry_t *table;
    host_entry_t **items;
    size_t count;
    uint64_t slots;      /* as they were added */
    mention_t *mentions; /* in order, repeats too */
    size_t mention_count;
} hosts_t;

void hosts_clear(hosts_t *hosts);
host_entry_t *hosts_find(const hosts_t *hosts, const char *name);

/* Copies the entry. A name that is there already keeps its place, and the slots add up. */
host_entry_t *hosts_add(hosts_t *hosts, const host_entry_t *entry);

/* As hosts_add for each, and their mentions follow ours. */
void hosts_add_all(hosts_t *hosts, const hosts_t *more);
/* Puts the hosts' mentions in the order of another list's. Hosts that it lacks come last. */
void hosts_adopt_order(hosts_t *hosts, const hosts_t *model);

/* Adds what "[user@]name[:slots]" stands for; the name may have ranges. `base` has the rest. */
bool hosts_add_spec(hosts_t *hosts, const char *spec, const host_entry_t *base, problem_t *problem);

/* The same for a list such as -H takes, where each bare mention is one slot. */
bool hosts_add_list(hosts_t *hosts, const char *list, const char *origin, problem_t *problem);

/* All of it, for an address. */
size_t host_length_without_domain(const char *name);

/* The name to use instead, which is copied; or NULL to drop the host. */
typedef const char *rename_fn(void *context, const char *name);
/* Hosts that end up with one name are merged, as by hosts_add. */
void hosts_rename(hosts_t *hosts, rename_fn *new_name, void *context);

void code_hosts(codec_t *codec, hosts_t *hosts);
