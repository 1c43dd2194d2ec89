/* simulate [COUNT [FIRST]]: runs COUNT seeds from FIRST. One seed alone is told in full. */
#include "opal/util/text.h"
#include "test/simulation/scenario.h"
#include "test/simulation/world.h"

#include <inttypes.h>
#include <malloc.h>

enum { MOST_REPORTED = 20 };

/* AddressSanitizer has it. */
size_t __sanitizer_get_current_allocated_bytes(void) __attribute__((weak));

static size_t bytes_held(void)
{
    return __sanitizer_get_current_allocated_bytes ? __sanitizer_get_current_allocated_bytes() : 0;
}

/* The first run that needs a library or a component leaves it loaded, so a leak is what recurs. */
static char *run_seed(uint64_t seed, FILE *story)
{
    size_t before = bytes_held();
    char *violation = scenario_run(seed, story);
    if (violation || bytes_held() <= before)
        return violation;
    before = bytes_held();
    violation = scenario_run(seed, NULL);
    return violation || bytes_held() <= before
               ? violation
               : xasprintf("%zu bytes are still held", bytes_held() - before);
}

int main(int argc, char **argv)
{
    int64_t count = 3000, first = 1, failed = 0;
    if (argc > 3 || (argc > 1 && !parse_integer(argv[1], 1, INT32_MAX, &count)) ||
        (argc > 2 && !parse_integer(argv[2], 0, INT64_MAX / 2, &first))) {
        fputs("usage: simulate [COUNT [FIRST-SEED]]\n", stderr);
        return STATUS_REFUSED;
    }
    mallopt(M_TRIM_THRESHOLD, INT32_MAX); /* or half the time goes to page faults */
    mallopt(M_MMAP_THRESHOLD, 32 << 20);
    world_load_components();
    for (int64_t seed = first; seed < first + count; seed++) {
        char *violation = run_seed((uint64_t) seed, count == 1 ? stdout : NULL);
        if (violation && failed++ < MOST_REPORTED)
            printf("failed  %s; to see it again: %s 1 %" PRId64 "\n", violation, argv[0], seed);
        fflush(stdout);
        free(violation);
    }
    printf("Ran %" PRId64 " seeds with %" PRIu64 " jobs, %" PRId64 " of the seeds wrong\n", count,
           scenario_jobs_run(), failed);
    printf("simulation: %d passed, %d failed\n", failed == 0, failed > 0);
    return failed > 0;
}
