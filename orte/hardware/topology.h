/* A host's processors, as lists of the places that a rank can be put. */
#pragma once

#include <hwloc.h>

#include "opal/util/problem.h"
#include "opal/util/wire.h"

/* From the largest to the smallest. */
typedef enum {
    LEVEL_HOST,
    LEVEL_PACKAGE,
    LEVEL_NUMA,
    LEVEL_L3,
    LEVEL_L2,
    LEVEL_L1,
    LEVEL_CORE,
    LEVEL_HWTHREAD,
    LEVELS
} level_t;

/* What must be known of the hosts' hardware. */
typedef enum { DETAIL_NONE, DETAIL_CPUS, DETAIL_GPUS } detail_t;

/* Hardware threads are counted in hwloc's logical order, in which every object is one range. */
typedef struct {
    hwloc_const_cpuset_t cpuset;
    uint32_t first, end;
} place_t;

typedef struct share share_t;

typedef struct {
    hwloc_topology_t hwloc;
    place_t *places[LEVELS];
    size_t counts[LEVELS];
    share_t *shares; /* results of topology_share */
} topology_t;

/* The first call to hwloc does this too. */
void hardware_load_hwloc(void);

const char *level_name(level_t level);
/* The reverse, for a word in lower case, in any launcher's spelling. */
bool level_find(const char *word, level_t *level);

/* This machine as hwloc sees it, all of it. PCI devices are scanned only `with_io`. It is read
 * once, and lasts as long as the process. NULL on error. */
hwloc_topology_t hardware_discover(bool with_io);

/* The cores that this process may use, or 0 if it takes a discovery to tell. */
uint32_t hardware_count_cores_quickly(void);

/* The cores of this machine that have any of these cpus; for "", that this process may use. */
uint32_t hardware_count_cores(const char *list);

/* The processors that this process may use, after cgroups and taskset. NULL on error. */
topology_t *topology_of_this_host(bool with_io);

/* From the name of an XML file, or a synthetic description such as "package:2 core:4 pu:2". */
topology_t *topology_from_description(const char *description, problem_t *problem);

topology_t *topology_from_xml(const char *xml);
void topology_destroy(topology_t *topology);

/* The caller frees it. */
char *hardware_to_xml(hwloc_topology_t hwloc);

/* Equal for hosts whose places are the same, although their names and memory sizes differ. */
uint64_t topology_signature(const topology_t *topology);

/* The processors beside a device such as mlx5_0, or for "" the first RDMA card. NULL if there is
 * none, or if the buses were not scanned. */
hwloc_const_cpuset_t topology_near_device(const topology_t *topology, const char *name);

/* Divides the cores of `cpus` into `count` shares as division.h does, for `count` up to the number
 * of those cores. The result belongs to the topology and is valid until the next call. */
const hwloc_cpuset_t *topology_share(topology_t *topology, hwloc_const_cpuset_t cpus,
                                     uint32_t count);

/* Lists such as "0-3,8". NULL and "" stand for each other; a malformed list also gives NULL. The
 * caller frees the result. */
char *cpuset_to_text(hwloc_const_cpuset_t cpus);
hwloc_cpuset_t cpuset_from_text(const char *text);
/* As hwloc_bitmap_free, but NULL does not load hwloc. */
void cpuset_free(hwloc_cpuset_t cpus);

/* Reads "3" or "3-5" at the start of `text`, and returns what follows it, or NULL. */
const char *cpu_range_parse(const char *text, uint32_t *low, uint32_t *high);
