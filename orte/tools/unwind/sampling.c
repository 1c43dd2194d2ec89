#include "orte/tools/unwind/sampling.h"

#include <unistd.h>

#include "opal/sys/files.h"
#include "opal/util/containers.h"
#include "opal/util/loop.h"
#include "opal/util/text.h"
#include "orte/libraries/waits.h"
#include "orte/tools/unwind/stack.h"

/* The pause varies, so that it keeps step with no loop of the program's. */
enum { LEAST_PAUSE_MICROSECONDS = 25000, MOST_PAUSE_MICROSECONDS = 75000 };
/* py-spy is slow, so only one sample in so many is described in full. */
enum { FULL_SAMPLE_INTERVAL = 8 };
/* With less than this share outside, it is of more use to see where a rank waits. */
#define NOTABLE_SHARE 0.1

typedef struct {
    char *stack;
    unsigned count;
    UT_hash_handle hh;
} stack_count_t;

typedef struct {
    unsigned samples;
    stack_count_t *stacks;
} tally_t;

typedef struct {
    tally_t outside, waiting;
} profile_t;

/* The line in the innermost function would tell nearly all samples apart. */
static void drop_innermost_line(char *stack)
{
    char *end = strchrnul(stack, '\n'), *line = memrchr(stack, '\t', (size_t) (end - stack));
    if (!line || line + 1 == end)
        return;
    line[1] = '0';
    memmove(line + 2, end, strlen(end) + 1);
}

/* Takes the stack. */
static void count_stack(tally_t *tally, char *stack)
{
    drop_innermost_line(stack);
    stack_count_t *found;
    HASH_FIND_STR(tally->stacks, stack, found);
    if (found) {
        free(stack);
    } else {
        found = xmemdup(&(stack_count_t){.stack = stack}, sizeof *found);
        HASH_ADD_KEYPTR(hh, tally->stacks, stack, strlen(stack), found);
    }
    found->count++;
}

/* A rank in disk wait or in a fragile system call has no stack, and counts as outside. */
static void take_sample(profile_t *profile, const trace_t *trace)
{
    if (trace->reason && !trace->was_spared && proc_status_read(trace->pid).state != 'D')
        return;
    char *native = stack_describe_native(trace);
    tally_t *tally = stack_waits_for_ranks(native) ? &profile->waiting : &profile->outside;
    if (tally->samples++ % FULL_SAMPLE_INTERVAL == 0)
        count_stack(tally, stack_describe(trace, false));
    free(native);
}

static void print_profile(const profile_t *profile, const trace_t *last)
{
    unsigned outside = profile->outside.samples, all = outside + profile->waiting.samples;
    const stack_count_t *commonest = NULL;
    for (const stack_count_t *next = outside >= NOTABLE_SHARE * all ? profile->outside.stacks
                                                                    : profile->waiting.stacks;
         next; next = next->hh.next)
        commonest = !commonest || next->count > commonest->count ? next : commonest;
    printf("%u %u\n%s\n\n", outside, all, commonest ? commonest->stack : last->reason);
}

void sampling_print(trace_t *traces, size_t count, size_t batch_size, double seconds)
{
    static profile_t *profiles; /* which last as long as the process */
    profiles = NEW_ARRAY(profile_t, count);
    double end = monotonic_seconds() + seconds;
    do {
        for (size_t first = 0; first < count; first += batch_size) {
            size_t size = MIN(batch_size, count - first);
            traces_take(traces + first, size);
            for (size_t i = first; i < first + size; i++)
                take_sample(&profiles[i], &traces[i]);
        }
        usleep(LEAST_PAUSE_MICROSECONDS +
               (unsigned) random() % (MOST_PAUSE_MICROSECONDS - LEAST_PAUSE_MICROSECONDS));
    } while (monotonic_seconds() < end);
    for (size_t i = 0; i < count; i++)
        print_profile(&profiles[i], &traces[i]);
}
