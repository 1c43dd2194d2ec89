#include "orte/features/stacks/waited_for.h"

/* A smaller difference between two shares is not worth naming. */
#define LEAST_GAP 0.1
/* A share of n samples has a standard deviation of at most 0.5 / sqrt(n). A gap must be six of
 * those, as the highest share of many thousand equal ranks is more than four above the rest. */
#define LEAST_GAP_SQUARED_TIMES_SAMPLES 9.0
/* Of the gap: how near to the highest share a rank must be to be named too. */
#define NEAR_THE_TOP 0.25

static double share_of(const sample_count_t *count)
{
    return (double) count->outside / count->all;
}

static int by_share(const void *a, const void *b)
{
    return (share_of(a) > share_of(b)) - (share_of(a) < share_of(b));
}

static double mean_share(const sample_count_t *counts, size_t count)
{
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += share_of(&counts[i]);
    return count ? sum / (double) count : 0;
}

/* The highest share is compared with the lower quartile, so that one idle rank, such as the master
 * of many workers, does not make all the others stand out. */
waited_for_t waited_for_find(const stacks_t *stacks, uint32_t job)
{
    sample_count_t *counts = NULL;
    size_t count = 0;
    for (size_t i = 0; i < stacks->sample_count; i++)
        if (stacks->samples[i].proc.job == job && stacks->samples[i].all > 0)
            *APPEND(counts, count) = stacks->samples[i];
    if (count == 0)
        return (waited_for_t){0};
    qsort(counts, count, sizeof *counts, by_share);
    const sample_count_t *low = &counts[count / 4], *top = &counts[count - 1];
    double gap = share_of(top) - share_of(low);
    bool stands_out =
        gap >= LEAST_GAP && gap * gap * MIN(low->all, top->all) >= LEAST_GAP_SQUARED_TIMES_SAMPLES;
    waited_for_t found = {.samples = low->all};
    size_t others = count;
    while (stands_out && share_of(&counts[others - 1]) >= share_of(top) - NEAR_THE_TOP * gap)
        idset_add(&found.ranks, counts[--others].proc.rank);
    idset_sort(&found.ranks);
    found.share = mean_share(counts + others, count - others);
    found.others_share = mean_share(counts, others);
    free(counts);
    return found;
}
