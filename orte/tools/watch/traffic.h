/* How much some processes have read, written, sent and received. Looking does not disturb them. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

typedef struct {
    uint64_t written; /* by write and its kin */
    uint64_t moved;   /* read, and over TCP in both directions */
} traffic_t;

traffic_t traffic_measure(const pid_t *pids, size_t count);
