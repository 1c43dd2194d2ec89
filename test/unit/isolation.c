/* What keeps one job's trouble from the others. */
#include <unistd.h>

#include "opal/util/blocking.h"
#include "test/unit/suites.h"

/* A call that is stuck until a byte is written to its pipe. */
static void read_byte(void *ends)
{
    call_note_path("/nfs/file");
    ck_assert_int_eq(read(((int *) ends)[0], &(char){0}, 1), 1);
}

static void stop_loop(void *loop, void *ends)
{
    loop_stop(loop);
}

static void close_reading_end(void *ends)
{
    close(((int *) ends)[0]);
    free(ends);
}

static call_t *start_reading(loop_t *loop, int ends[2])
{
    static const call_type_t reading = {
        .work = read_byte, .done = stop_loop, .release = close_reading_end};
    ck_assert_int_eq(pipe(ends), 0);
    return call_start(loop, &reading, xmemdup(ends, 2 * sizeof *ends), loop);
}

START_TEST(a_stuck_call_names_its_path_and_delays_no_other)
{
    loop_t *loop = loop_create();
    int first[2], second[2];
    call_t *stuck = start_reading(loop, first);
    ck_assert(!call_wait_unless_stuck(stuck, 0.02));
    ck_assert_str_eq(call_stuck_path(stuck, 0), "/nfs/file");
    start_reading(loop, second);
    ck_assert_int_eq(write(second[1], "", 1), 1);
    loop_run(loop);
    ck_assert(!call_wait(stuck, 0));
    call_abandon(stuck);
    loop_destroy(loop);
}
END_TEST

void add_isolation_tests(TCase *tests)
{
    tcase_add_test(tests, a_stuck_call_names_its_path_and_delays_no_other);
}
