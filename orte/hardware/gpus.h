/* A host's GPUs, and the variable that narrows them for a rank.
 *
 * ROCr applies its list first, and HIP's or CUDA's list indexes into what is left. So exactly one
 * of those is narrowed, and the others are removed. Intel's list stands by itself.
 */
#pragma once

#include "orte/hardware/topology.h"

enum { MAX_GPUS = 1024 };

typedef struct {
    char *id;              /* an index or a UUID, as the variable takes it */
    hwloc_cpuset_t nearby; /* the processors beside it, or NULL if unknown */
    char *uuid;            /* of one that was discovered, or NULL */
} gpu_t;

/* Zero is the empty list. */
typedef struct {
    gpu_t *items;
    size_t count;
    const char *variable; /* one of gpu_variables */
    bool reserved;        /* the list came from the environment, which also fixes its numbering */
} gpus_t;

typedef enum { GPUS_ROCR, GPUS_HIP, GPUS_CUDA, GPUS_ZE } gpu_variable_t;

/* The variables that reserve devices, by gpu_variable_t. Ends with NULL. */
extern const char *const gpu_variables[];

/* The reservation in `env`, else the host file's `listed` (a count or a list; may be NULL), else
 * what `hwloc` shows, in PCI order. */
gpus_t gpus_find(const strv_t *env, const char *listed, hwloc_topology_t hwloc);
void gpus_clear(gpus_t *gpus);

/* Changes `env` so that a rank sees only the devices `ids`. */
void gpus_narrow(const gpus_t *gpus, const char *ids, strv_t *env);

void gpus_pack(packer_t *out, const gpus_t *gpus);
gpus_t gpus_unpack(unpacker_t *in);
