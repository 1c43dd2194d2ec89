#include "orte/daemon/unconfirmed_exits.h"

enum { CHECKS = 1000 };
#define CHECK_SECONDS 0.001

typedef struct {
    proc_t proc;
    uint32_t index;
    bool
        is_read; /* what libpmix has made of the rank's last message reaches us by the next check */
} held_exit_t;

struct unconfirmed_exits {
    const pmi_t *pmi;
    const local_ranks_t *ranks;
    exit_confirmed_fn *confirmed;
    void *context;
    held_exit_t *items;
    size_t count;
    unsigned checks_left;
    watch_t *checker;
};

static bool is_in_mpi(const unconfirmed_exits_t *exits, proc_t proc)
{
    return local_ranks_describe(exits->ranks, proc.rank).state == RANK_JOINED;
}

static void check(void *context)
{
    unconfirmed_exits_t *exits = context;
    size_t kept = 0;
    exits->checks_left--;
    for (size_t i = 0; i < exits->count; i++) {
        held_exit_t held = exits->items[i];
        if (held.is_read || exits->checks_left == 0 || !is_in_mpi(exits, held.proc)) {
            exits->confirmed(exits->context, held.index, 0);
        } else {
            held.is_read = !pmi_is_reading(exits->pmi, held.proc);
            exits->items[kept++] = held;
        }
    }
    if ((exits->count = kept) > 0)
        timer_set(exits->checker, CHECK_SECONDS);
}

void unconfirmed_exits_take(unconfirmed_exits_t *exits, proc_t proc, uint32_t index,
                            int wait_status)
{
    if (wait_status != 0 || !is_in_mpi(exits, proc)) {
        exits->confirmed(exits->context, index, wait_status);
        return;
    }
    *APPEND(exits->items, exits->count) = (held_exit_t){.proc = proc, .index = index};
    exits->checks_left = CHECKS;
    timer_set(exits->checker, 0);
}

unconfirmed_exits_t *unconfirmed_exits_create(loop_t *loop, const pmi_t *pmi,
                                              const local_ranks_t *ranks,
                                              exit_confirmed_fn *confirmed, void *context)
{
    unconfirmed_exits_t *exits = NEW(unconfirmed_exits_t);
    *exits = (unconfirmed_exits_t){.pmi = pmi,
                                   .ranks = ranks,
                                   .confirmed = confirmed,
                                   .context = context,
                                   .checker = watch_timer(loop, check, exits)};
    return exits;
}

void unconfirmed_exits_destroy(unconfirmed_exits_t *exits)
{
    watch_destroy(exits->checker);
    free(exits->items);
    free(exits);
}
