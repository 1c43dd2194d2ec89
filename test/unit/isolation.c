/* What keeps one job's trouble from the others. */
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "opal/sys/blocking.h"
#include "orte/odls/deaths.h"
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

START_TEST(a_killed_process_is_dying_before_it_is_reaped)
{
    pid_t child = fork();
    if (child == 0)
        _exit(pause());
    ck_assert(!death_is_under_way(child));
    kill(child, SIGKILL);
    ck_assert_int_eq(waitid(P_PID, (id_t) child, &(siginfo_t){0}, WEXITED | WNOWAIT), 0);
    ck_assert(death_is_under_way(child));
    waitpid(child, NULL, 0);
}
END_TEST

static oom_kills_t kills;

static oom_kills_t count_kills(void)
{
    return kills;
}

START_TEST(a_kill_for_memory_explains_one_death)
{
    oom_ledger_t ledger = {0};
    oom_kills_t before = {.in_cgroup = 3, .on_host = 10}, now = {.in_cgroup = 5, .on_host = 12};
    ck_assert_ptr_null(oom_claim(&ledger, before, before));
    for (int death = 0; death < 2; death++)
        ck_assert_str_eq(oom_claim(&ledger, before, now), "the kernel killed it, out of memory");
    ck_assert_ptr_null(oom_claim(&ledger, before, now));
    now.on_host++;
    ck_assert_ptr_null(oom_claim(&ledger, now, now)); /* that job started after the kill */
    const char *words = oom_claim(&ledger, before, now);
    ck_assert_contains(words, "probably");
    ck_assert_ptr_null(oom_claim(&ledger, before, now));
}
END_TEST

START_TEST(a_kill_for_memory_explains_only_a_recent_death)
{
    oom_ledger_t ledger = {0};
    kills = (oom_kills_t){.in_cgroup = 1, .on_host = 1};
    for (int second = 0; second <= 2 * OOM_SAMPLE_SECONDS; second++) {
        oom_sample(&ledger, count_kills, 100 + second);
        oom_ledger_t copy = ledger;
        ck_assert_int_eq(oom_claim(&copy, (oom_kills_t){0}, kills) != NULL,
                         second < OOM_SAMPLE_SECONDS);
    }
}
END_TEST

void add_isolation_tests(TCase *tests)
{
    tcase_add_test(tests, a_stuck_call_names_its_path_and_delays_no_other);
    tcase_add_test(tests, a_killed_process_is_dying_before_it_is_reaped);
    tcase_add_test(tests, a_kill_for_memory_explains_one_death);
    tcase_add_test(tests, a_kill_for_memory_explains_only_a_recent_death);
}
