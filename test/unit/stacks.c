#include "orte/features/hangs/culprits.h"
#include "orte/features/stacks/waited_for.h"
#include "orte/libraries/waits.h"
#include "test/unit/suites.h"

/* The first `slow` of the ranks are outside MPI in `high` of 100 samples, the rest in `low`. */
static size_t count_waited_for(uint32_t ranks, uint32_t slow, uint32_t high, uint32_t low)
{
    stacks_t stacks = {0};
    for (uint32_t rank = 0; rank < ranks; rank++)
        *APPEND(stacks.samples, stacks.sample_count) = (sample_count_t){
            .proc = {.job = 1, .rank = rank}, .outside = rank < slow ? high : low, .all = 100};
    waited_for_t found = waited_for_find(&stacks, 1);
    size_t count = found.ranks.count;
    ck_assert(count == 0 || found.ranks.items[count - 1] < slow);
    idset_clear(&found.ranks);
    free(stacks.samples);
    return count;
}

START_TEST(only_a_clear_difference_makes_ranks_waited_for)
{
    ck_assert_uint_eq(count_waited_for(1000, 1, 95, 40), 1);
    ck_assert_uint_eq(count_waited_for(8, 4, 100, 50), 4);
    ck_assert_uint_eq(count_waited_for(2, 1, 100, 0), 1);
    ck_assert_uint_eq(count_waited_for(1000, 1, 70, 50), 0);
    ck_assert_uint_eq(count_waited_for(100, 99, 90, 0), 0); /* a master and its workers */
    ck_assert_uint_eq(count_waited_for(1, 1, 100, 0), 0);
    ck_assert_uint_eq(count_waited_for(0, 0, 0, 0), 0);
}
END_TEST

START_TEST(a_finding_outweighs_an_odd_stack)
{
    idset_t by_finding[FINDINGS] = {0};
    stack_report_t items[] = {{.ranks = {(uint32_t[]){3}, 1}},
                              {.ranks = {(uint32_t[]){0, 1, 2}, 3}}};
    culprits_t odd = culprits_find(by_finding, &(stacks_t){.items = items, .count = 2});
    by_finding[FINDING_BLOCKED] = (idset_t){(uint32_t[]){2, 0}, 2};
    by_finding[FINDING_POLLS] = (idset_t){(uint32_t[]){1}, 1};
    culprits_t blocked = culprits_find(by_finding, &(stacks_t){.items = items, .count = 2});
    ck_assert(odd.ranks.count == 1 && odd.ranks.items[0] == 3);
    ck_assert(blocked.ranks.count == 2 && blocked.ranks.items[0] == 0 &&
              blocked.finding == FINDING_BLOCKED);
    idset_clear(&odd.ranks);
    idset_clear(&blocked.ranks);
}
END_TEST

START_TEST(groups_of_one_size_have_no_culprit)
{
    stack_report_t items[] = {{.ranks = {(uint32_t[]){0}, 1}}, {.ranks = {(uint32_t[]){1}, 1}}};
    ck_assert_uint_eq(
        culprits_find((idset_t[FINDINGS]){0}, &(stacks_t){.items = items, .count = 2}).ranks.count,
        0);
}
END_TEST

START_TEST(only_the_main_thread_tells_whether_a_rank_waits)
{
    ck_assert(stack_waits_for_ranks("MPI_Wait\tapp\t\t0\nmain\tapp\t\t0"));
    ck_assert(
        stack_waits_for_ranks("futex\tlibc.so.6\t\t0\nc10d::Work::wait()\tlibtorch_cpu.so\t\t0"));
    ck_assert(!stack_waits_for_ranks("solve\tapp\t\t0\n\tthread\tapp\t1\n??\tlibpmix.so.2\t\t0"));
    ck_assert(!stack_waits_for_ranks("it has ended"));
}
END_TEST

void add_stacks_tests(TCase *tests)
{
    tcase_add_test(tests, only_a_clear_difference_makes_ranks_waited_for);
    tcase_add_test(tests, a_finding_outweighs_an_odd_stack);
    tcase_add_test(tests, groups_of_one_size_have_no_culprit);
    tcase_add_test(tests, only_the_main_thread_tells_whether_a_rank_waits);
}
