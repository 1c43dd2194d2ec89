/* How a quantity varies over a job's ranks, and which of them stand out. */
#pragma once

#include "orte/head/fleet/jobs.h"

typedef enum { QUANTITY_CPU_PERCENT, QUANTITY_CPU_SECONDS, QUANTITY_KILOBYTES } quantity_t;

typedef struct {
    double value;
    uint32_t rank;
} sample_t;

/* Such as "median 98 MB, from 97 MB to 2.1 GB; high: rank 3 on n2". Sorts the samples, of which
 * there must be some. Caller frees. */
char *spread_describe(const running_job_t *job, quantity_t quantity, sample_t *samples,
                      size_t count);

typedef struct {
    char text[32];
} amount_t;

amount_t amount_of(quantity_t quantity, double value);
