#include "orte/features/hangs/culprits.h"

const char *finding_describe(finding_t finding, bool is_one)
{
    static const char *const words[FINDINGS][2] = {
        [FINDING_WAITS] = {"are not where the others wait", "is not where the others wait"},
        [FINDING_UNWATCHED] = {"are in calls whose return cannot be watched",
                               "is in a call whose return cannot be watched"},
        [FINDING_ON_GPU] = {"wait for a GPU", "waits for a GPU"},
        [FINDING_UNREADABLE] = {"cannot be read", "cannot be read"},
        [FINDING_POLLS] = {"wake now and then outside MPI", "wakes now and then outside MPI"},
        [FINDING_READS_STDIN] = {"wait for input", "waits for input"},
        [FINDING_WRITES] = {"wait for a write", "waits for a write"},
        [FINDING_BLOCKED] = {"are blocked outside MPI", "is blocked outside MPI"},
        [FINDING_NOT_STARTED] = {"have not started", "has not started"},
        [FINDING_DISK_WAIT] = {"are in disk wait (state D)", "is in disk wait (state D)"},
        [FINDING_STOPPED] = {"are stopped by a signal", "is stopped by a signal"}};
    return words[finding][is_one];
}

static size_t count_ranks(const stacks_t *groups)
{
    size_t count = 0;
    for (size_t i = 0; i < groups->count; i++)
        count += groups->items[i].ranks.count;
    return count;
}

/* If the findings single out no ranks, a smallest group of stacks does, unless another is as small.
 */
culprits_t culprits_find(const idset_t by_finding[FINDINGS], const stacks_t *groups)
{
    finding_t likeliest = FINDINGS - 1;
    while (likeliest > FINDING_WAITS && by_finding[likeliest].count == 0)
        likeliest--;
    const idset_t *ranks = &by_finding[likeliest];
    /* Ranks that wait for a GPU or poll may well be waiting for a rank, as in NCCL. */
    bool may_be_waiting = likeliest == FINDING_ON_GPU || likeliest == FINDING_POLLS;
    size_t most = may_be_waiting ? count_ranks(groups) / 2 : count_ranks(groups) - 1;
    bool stand_out = likeliest > FINDING_UNWATCHED && ranks->count <= MAX(most, 1);
    bool has_smallest =
        groups->count > 1 && groups->items[0].ranks.count < groups->items[1].ranks.count;
    if (!stand_out && !has_smallest)
        return (culprits_t){.finding = FINDING_WAITS};
    ranks = stand_out ? ranks : &groups->items[0].ranks;
    culprits_t culprits = {.ranks = idset_of(ranks->items, ranks->count),
                           .finding = stand_out ? likeliest : FINDING_WAITS};
    idset_sort(&culprits.ranks);
    return culprits;
}
