/* A head, with its daemons on simulated hosts. */
#include "orte/features/stacks/stacks.h"
#include "test/simulation/world.h"
#include "test/unit/suites.h"

static world_t *world;

static void start(world_options_t options)
{
    load_settings("");
    world = world_create(&options);
    if (options.standing)
        mpirun_ask(world, &(message_t){.type = MSG_AWAIT});
}

static void wait_for(double seconds)
{
    timeline_run_for(&world->timeline, seconds);
}

/* -1 for one that is still running. */
static void expect(const mpirun_t *mpirun, int status, const char *notices)
{
    assert_text(strv_join(&mpirun->notices, "; "), notices);
    ck_assert_int_eq(mpirun->status, status);
}

static void finish(void)
{
    assert_text(world_destroy(world), NULL);
}

static const struct {
    const char *script;
    int status;
    const char *notices;
} outcomes[] = {
    {"join fence fetch fence read print finalize", 0, ""},
    {"join 2:exit=3 fence", 3, "rank 2 on n3 exited with status 3"},
    {"1:exit=0 join fence", 1,
     "rank 1 on n2 exited with status 0 before joining the job; 2 ranks were waiting for it"},
    {"join 1:finalize 1:exit=0 fence", 1,
     "rank 1 on n2 exited with status 0 while others were waiting for it in a fence"},
    {"1:sleep=15 join fence finalize", 0,
     "after 10 s, 2 ranks are still waiting for rank 1 on n2 to join the job"},
    {"trap join fence 0:exit=3 sleep=100", 3,
     "rank 0 on n1 exited with status 3; ranks 1-2 on n[2-3] had not ended 3 s after SIGTERM, and "
     "got SIGKILL; odls_base_sigkill_timeout sets that time"},
    {"join 0:spawn=2 0:publish lookup fence finalize", 0, ""},
};

START_TEST(each_ending_has_its_outcome)
{
    start((world_options_t){.hosts = 3, .radix = 2});
    const mpirun_t *mpirun = mpirun_start(world, "n[1-3]:1", outcomes[_i].script, NULL);
    wait_for(20);
    expect(mpirun, outcomes[_i].status, outcomes[_i].notices);
    ck_assert_int_eq(world->hosts[DAEMON_HEAD].state, HOST_FINISHED);
    finish();
}
END_TEST

static void count_roll_call(void *count, message_t *message)
{
    *(unsigned *) count += same_text(message->question.name, roll_call_question.name);
}

/* The job outlasts errmgr_warn_after, and its ranks end at different times. */
START_TEST(a_healthy_job_needs_no_roll_call)
{
    static const handler_t questions[] = {{MSG_ASK, count_roll_call}, {0}};
    unsigned count = 0;
    start((world_options_t){.hosts = 3, .radix = 2});
    overlay_listen(world->hosts[DAEMON_HEAD].overlay, questions, &count);
    const mpirun_t *mpirun =
        mpirun_start(world, "n[1-3]:2", "join fence sleep=15 finalize 1:sleep=10", NULL);
    wait_for(30);
    expect(mpirun, 0, "");
    ck_assert_uint_eq(count, 0);
    finish();
}
END_TEST

START_TEST(a_tolerated_exit_sets_the_status_and_hides_nothing)
{
    start((world_options_t){.hosts = 2});
    const mpirun_t *mpirun =
        mpirun_start(world, "n[1-2]:1", "0:exit=4 sleep=5 crash=11",
                     &(submission_t){.options.params.errmgr_abort_on_nonzero_status_is_set = true});
    wait_for(10);
    expect(mpirun, 4, "rank 0 on n1 exited with status 4; rank 1 on n2 was killed by SIGSEGV");
    finish();
}
END_TEST

START_TEST(jobs_wait_their_turn)
{
    start((world_options_t){.hosts = 1, .standing = true});
    const mpirun_t *first = mpirun_start(world, "n1:3", "sleep=5", NULL);
    wait_for(1);
    const mpirun_t *second = mpirun_start(world, "n1:4", "sleep=2", NULL),
                   *status = mpirun_ask(world, &(message_t){.type = MSG_STATUS});
    wait_for(5);
    expect(first, 0, "");
    expect(second, -1, "");
    ck_assert_contains(status->report, "rank 2 on n1, pid 1002: started");
    wait_for(2);
    expect(second, 0, "");
    finish();
}
END_TEST

START_TEST(passing_the_parking_limit_ends_one_job)
{
    start((world_options_t){.hosts = 2, .standing = true, .park_limit = 1});
    const mpirun_t *modest = mpirun_start(world, "n[1-2]:1", "0:sleep=5 fence=700000", NULL),
                   *other = mpirun_start(world, "n[1-2]:1", "0:sleep=5 fence=700000", NULL),
                   *greedy =
                       mpirun_start(world, "n[1-2]:1", "sleep=1 0:sleep=4 fence=2000000", NULL);
    wait_for(10);
    expect(
        greedy, STATUS_RUNTIME,
        "on n1: more than 1 MB of collective messages have come early; raise grpcomm_park_limit");
    expect(modest, 0, "");
    expect(other, 0, "");
    finish();
}
END_TEST

START_TEST(standing_daemons_lose_only_the_jobs_on_a_lost_host)
{
    start((world_options_t){.hosts = 4, .radix = 2, .standing = true});
    const mpirun_t *on_it = mpirun_start(world, "n1", "sleep=5", NULL),
                   *below = mpirun_start(world, "n3,n4", "sleep=5 join fence finalize", NULL);
    wait_for(1);
    world_kill_daemon(world, 1);
    wait_for(5);
    const mpirun_t *later = mpirun_start(world, "n1", "", NULL);
    wait_for(1);
    expect(on_it, STATUS_RUNTIME, "lost the daemon on n1: rollcalld was killed by SIGKILL");
    expect(below, 0, "");
    expect(later, STATUS_RUNTIME,
           "the daemon on n1 has been lost; leave that host out, or start the daemons again");
    finish();
}
END_TEST

static const struct {
    const char *script;
    int status;
    const char *notices;
} survivals[] = {
    {"join fence 0:crash=9 fence finalize", 0,
     "rank 0 on n1 was killed by SIGKILL, not by us (was the host out of memory?); the job goes on "
     "with 1 rank"},
    {"join fence 1:exit=7 fence finalize", 7,
     "rank 1 on n2 exited with status 7; the job goes on with 1 rank"},
    {"join fence 1:crash=11 fence crash=4", 139,
     "rank 1 on n2 was killed by SIGSEGV; the job goes on with 1 rank; rank 0 on n1 was killed by "
     "SIGILL; no rank is left"},
};

START_TEST(survivors_make_the_status)
{
    start((world_options_t){.hosts = 2});
    const mpirun_t *mpirun = mpirun_start(world, "n[1-2]:1", survivals[_i].script,
                                          &(submission_t){.options.outlives_ranks = true});
    wait_for(5);
    expect(mpirun, survivals[_i].status, survivals[_i].notices);
    finish();
}
END_TEST

/* n1, n3 and n7 are a chain. */
START_TEST(the_tree_is_repaired_round_a_loss_during_a_repair)
{
    start((world_options_t){.hosts = 8, .radix = 2, .has_firewall = _i});
    const mpirun_t *mpirun =
        mpirun_start(world, "n[1-8]:1", "join fence sleep=2 fence print finalize",
                     &(submission_t){.options.outlives_ranks = true});
    wait_for(1);
    world->hosts[1].clock.is_frozen = true;
    wait_for(_i ? 5 : 20);
    world->hosts[3].clock.is_frozen = true;
    wait_for(_i ? 60 : 45);
    ck_assert_int_eq(mpirun->status, 0);
    ck_assert_uint_eq(mpirun->lines_read, 6);
    finish();
}
END_TEST

START_TEST(a_host_that_comes_back_too_late_ends_its_ranks)
{
    start((world_options_t){.hosts = 3, .radix = 1, .standing = true});
    const mpirun_t *mpirun = mpirun_start(world, "n[1-3]:1", "join fence sleep=100 fence finalize",
                                          &(submission_t){.options.outlives_ranks = true});
    wait_for(15);
    world_cut_off(world, 2, 35);
    wait_for(40);
    ck_assert_int_eq(world->hosts[2].state, HOST_FINISHED);
    wait_for(65);
    expect(mpirun, 0,
           "lost the daemon on n2: nothing heard for 30 s (errmgr_heartbeat_timeout); it is frozen "
           "or cut off, and with it rank 1 on n2; the job goes on with 2 ranks");
    ck_assert_uint_eq(mpirun->ranks_finished, 2);
    finish();
}
END_TEST

/* The failed attempt ends at each moment round the time limit, also during its roll call. */
START_TEST(nothing_starts_again_after_the_timeout)
{
    start((world_options_t){.hosts = 2, .radix = 2});
    char *script = xasprintf("trap 0:sleep=1 0:exit=3 sleep=%g", 2.0005 + _i * 0.001);
    const mpirun_t *mpirun =
        mpirun_start(world, "n[1-2]:1", script, &(submission_t){.restarts = 3, .timeout = 2});
    wait_for(20);
    ck_assert_int_gt(mpirun->status, 0);
    ck_assert(!mpirun_has_said(mpirun, "restart 1"));
    free(script);
    finish();
}
END_TEST

START_TEST(a_restart_that_does_not_fit_keeps_the_status)
{
    start((world_options_t){.hosts = 2});
    const mpirun_t *mpirun =
        mpirun_start(world, "n[1-2]:1", "sleep=5", &(submission_t){.restarts = 3});
    wait_for(1);
    world_kill_daemon(world, 2);
    wait_for(5);
    ck_assert(mpirun_has_said(mpirun, "restart 1 of 3") && mpirun_has_said(mpirun, "slot"));
    ck_assert_int_eq(mpirun->status, STATUS_RUNTIME);
    finish();
}
END_TEST

static size_t count_notices(const mpirun_t *mpirun, const char *words)
{
    size_t count = 0;
    for (size_t i = 0; i < mpirun->notices.count; i++)
        count += strstr(mpirun->notices.items[i], words) != NULL;
    return count;
}

/* The pauses are 0, 0.5, 1, 2, 4, 8, 16, 30 and 30 s. */
START_TEST(quick_failures_back_off_up_to_a_limit)
{
    start((world_options_t){.hosts = 1, .slowest = 0.001});
    const mpirun_t *mpirun = mpirun_start(world, NULL, "exit=3", &(submission_t){.restarts = 9});
    wait_for(91);
    ck_assert_int_eq(mpirun->status, -1);
    wait_for(2);
    ck_assert_int_eq(mpirun->status, 3);
    ck_assert_uint_eq(count_notices(mpirun, "pausing for"), 8);
    ck_assert_uint_eq(count_notices(mpirun, "pausing for 30 s"), 2);
    finish();
}
END_TEST

START_TEST(slow_failures_restart_at_once)
{
    start((world_options_t){.hosts = 1});
    const mpirun_t *mpirun =
        mpirun_start(world, NULL, "sleep=31 exit=3", &(submission_t){.restarts = 3});
    wait_for(4 * 31 + 1);
    ck_assert_int_eq(mpirun->status, 3);
    ck_assert(!mpirun_has_said(mpirun, "pausing"));
    finish();
}
END_TEST

/* The pause of 16 s lasts from about 15.5 s to 31.5 s. */
START_TEST(a_pause_ends_with_the_timeout_or_an_interrupt)
{
    start((world_options_t){.hosts = 1, .slowest = 0.001});
    mpirun_t *mpirun =
        mpirun_start(world, NULL, "exit=3", &(submission_t){.restarts = 9, .timeout = _i ? 20 : 0});
    wait_for(20);
    if (_i == 0)
        mpirun_signal(mpirun, MSG_INTERRUPT, SIGINT);
    wait_for(0.5);
    ck_assert(mpirun_has_said(mpirun, "pausing for 16 s"));
    ck_assert_int_eq(mpirun->status, _i ? STATUS_TIMEOUT : STATUS_SIGNAL_BASE + SIGINT);
    finish();
}
END_TEST

/* The second restart is to replace n1, after a pause in which the only spare is lost. */
START_TEST(a_sick_host_is_kept_if_its_spare_is_lost)
{
    start((world_options_t){.hosts = 2, .slowest = 0.001});
    mpirun_t *mpirun =
        mpirun_start(world, "n[1-2]:1", "exit=3",
                     &(submission_t){.restarts = 2, .spec.segments = &(segment_t){.count = 1}});
    wait_for(0.1);
    ck_assert(mpirun_has_said(mpirun, "pausing"));
    world_kill_daemon(world, 2);
    wait_for(5);
    ck_assert_int_eq(mpirun->status, 3);
    ck_assert_uint_eq(mpirun->restarts_seen, 2);
    finish();
}
END_TEST

/* With so many names, the list of hosts follows by xcast, which must leave the bad host out. */
START_TEST(a_large_flat_fleet_does_without_a_spare)
{
    start((world_options_t){.hosts = 100, .irregular_names = true});
    world->plan.does_without_bad_hosts = world->hosts[7].refuses_daemon = true;
    const mpirun_t *mpirun = mpirun_start(
        world, NULL, "join fence finalize",
        &(submission_t){.restarts = 1, .spec.segments = &(segment_t){.count = 99 * 4}});
    wait_for(20);
    ck_assert_int_eq(mpirun->status, 0);
    ck_assert(mpirun_has_said(mpirun, "the job goes on without worker-7."));
    finish();
}
END_TEST

START_TEST(an_interrupt_waits_for_no_frozen_host)
{
    start((world_options_t){.hosts = 2});
    mpirun_t *mpirun = mpirun_start(world, NULL, "sleep=1000", NULL);
    wait_for(1);
    world->hosts[2].clock.is_frozen = true;
    mpirun_signal(mpirun, MSG_INTERRUPT, SIGINT);
    wait_for(6);
    expect(mpirun, 130,
           "got SIGINT, so the job was ended; n2 has not confirmed that its ranks have ended");
    finish();
}
END_TEST

/* Each rank prints 40 lines of 64 kB, and a host's window of 1 MB is 16 of them. */
START_TEST(a_slow_reader_stalls_its_own_job_alone)
{
    start((world_options_t){.hosts = 3, .radix = 1, .standing = true});
    mpirun_t *slow = mpirun_start(world, "n[1-3]:1", "flood=40", NULL);
    slow->write_seconds = 100;
    const mpirun_t *other = mpirun_start(world, "n[1-3]:1", "sleep=1 flood=40", NULL);
    wait_for(10);
    expect(other, 0, "");
    ck_assert_uint_eq(other->lines_read, 120);
    ck_assert_uint_eq(slow->lines_printed, 48);
    slow->write_seconds = 0;
    wait_for(100);
    expect(slow, 0, "");
    ck_assert_uint_eq(slow->lines_read, 120);
    finish();
}
END_TEST

START_TEST(an_interrupt_drops_output_only_for_a_reader_that_is_stuck)
{
    start((world_options_t){.hosts = 1});
    mpirun_t *mpirun = mpirun_start(world, "n1:1", "trap sleep=2 print", NULL);
    mpirun->write_seconds = _i ? 1000 : 0.4;
    wait_for(0.8);
    mpirun_signal(mpirun, MSG_INTERRUPT, SIGTERM);
    wait_for(3);
    expect(mpirun, 143, "got SIGTERM, so the job was ended");
    ck_assert_uint_eq(mpirun->lines_read, !_i);
    finish();
}
END_TEST

START_TEST(after_a_warning_the_others_may_save)
{
    start((world_options_t){.hosts = 2, .under_scheduler = true});
    mpirun_t *mpirun = mpirun_start(world, "n[1-2]:1", "sleep=3 0:exit=9 sleep=30 print", NULL);
    wait_for(1);
    mpirun_signal(mpirun, MSG_PASS_SIGNAL, SIGUSR1);
    wait_for(40);
    expect(mpirun, 9,
           "rank 0 on n1 exited with status 9; the ranks have had SIGUSR1, so the others have 60 s "
           "to finish (errmgr_save_timeout)");
    ck_assert_uint_eq(mpirun->lines_read, 1);
    finish();
}
END_TEST

START_TEST(a_cancelled_job_has_all_its_grace_time)
{
    start((world_options_t){.hosts = 2, .under_scheduler = true});
    const mpirun_t *mpirun = mpirun_start(world, "n[1-2]:1", "1:trap sleep=1000", NULL);
    wait_for(1);
    world_cancel(world);
    wait_for(SCHEDULER_GRACE - 4);
    ck_assert(mpirun_has_said(
        mpirun, "the ranks on n2 have not ended, and The scheduler is about to kill them"));
    wait_for(3.5);
    ck_assert_uint_eq(world->hosts[2].live_processes, 1);
    world_kill_daemon(world, 2);
    wait_for(1);
    ck_assert_int_eq(mpirun->status, 143);
    finish();
}
END_TEST

START_TEST(a_timeout_shows_where_the_ranks_are)
{
    start((world_options_t){.hosts = 2});
    const mpirun_t *mpirun = mpirun_start(
        world, "n[1-2]:1", "join 1:sleep=100 fence",
        &(submission_t){.timeout = 2,
                        .features = {&(struct feature_entry){.type = &stacks_feature,
                                                             .data = &(stacks_options_t){0}},
                                     1}});
    wait_for(3);
    ck_assert(
        mpirun_has_said(mpirun, "fence: waiting for rank 1 on n2") &&
        mpirun_has_said(mpirun, "  rank 1 on n2:\n    compute in program\n    main at main.c:7"));
    ck_assert_int_eq(mpirun->status, STATUS_TIMEOUT);
    finish();
}
END_TEST

static uint64_t bytes_from_head(uint32_t hosts)
{
    world =
        world_create(&(world_options_t){.hosts = hosts, .irregular_names = true, .standing = true});
    const mpirun_t *starter = mpirun_ask(world, &(message_t){.type = MSG_AWAIT});
    wait_for(1);
    expect(starter, 0, "");
    ck_assert_str_eq(fleet_name(world->hosts[1].fleet, hosts), fleet_name(&world->fleet, hosts));
    ck_assert_ptr_ne(world->hosts[1].fleet, &world->fleet);
    uint64_t sent = world->hosts[DAEMON_HEAD].sent;
    finish();
    return sent;
}

START_TEST(the_list_of_hosts_costs_the_head_no_square)
{
    load_settings("");
    ck_assert_uint_lt(bytes_from_head(400), 5 * bytes_from_head(100));
}
END_TEST

void add_head_tests(TCase *tests)
{
    tcase_add_loop_test(tests, each_ending_has_its_outcome, 0, COUNT_OF(outcomes));
    tcase_add_test(tests, a_healthy_job_needs_no_roll_call);
    tcase_add_test(tests, a_tolerated_exit_sets_the_status_and_hides_nothing);
    tcase_add_test(tests, jobs_wait_their_turn);
    tcase_add_test(tests, a_slow_reader_stalls_its_own_job_alone);
    tcase_add_test(tests, passing_the_parking_limit_ends_one_job);
    tcase_add_test(tests, standing_daemons_lose_only_the_jobs_on_a_lost_host);
    tcase_add_loop_test(tests, survivors_make_the_status, 0, COUNT_OF(survivals));
    tcase_add_loop_test(tests, the_tree_is_repaired_round_a_loss_during_a_repair, 0, 2);
    tcase_add_test(tests, a_host_that_comes_back_too_late_ends_its_ranks);
    tcase_add_loop_test(tests, nothing_starts_again_after_the_timeout, 0, 5);
    tcase_add_test(tests, a_restart_that_does_not_fit_keeps_the_status);
    tcase_add_test(tests, quick_failures_back_off_up_to_a_limit);
    tcase_add_test(tests, slow_failures_restart_at_once);
    tcase_add_loop_test(tests, a_pause_ends_with_the_timeout_or_an_interrupt, 0, 2);
    tcase_add_test(tests, a_sick_host_is_kept_if_its_spare_is_lost);
    tcase_add_test(tests, a_large_flat_fleet_does_without_a_spare);
    tcase_add_test(tests, an_interrupt_waits_for_no_frozen_host);
    tcase_add_loop_test(tests, an_interrupt_drops_output_only_for_a_reader_that_is_stuck, 0, 2);
    tcase_add_test(tests, after_a_warning_the_others_may_save);
    tcase_add_test(tests, a_cancelled_job_has_all_its_grace_time);
    tcase_add_test(tests, a_timeout_shows_where_the_ranks_are);
    tcase_add_test(tests, the_list_of_hosts_costs_the_head_no_square);
}
