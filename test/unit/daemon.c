/* One daemon alone. The test is its parent and its head. */
#include "test/simulation/world.h"
#include "test/unit/suites.h"

static world_t *world;
static platform_t *host;
static link_t *link_down;
static uint64_t last_sequence;
static strv_t heard; /* what it has told the head, in short */

static void note_answer(span_t encoded)
{
    roll_answer_t *answer = payload_decode(&roll_call_question.answer, encoded, world->fleet.size);
    strv_addf(&heard, "%zu ranks, %zu fences", answer->rank_count, answer->fence_count);
    payload_destroy(&roll_call_question.answer, answer);
}

static bool on_frame(void *context, frame_t frame)
{
    message_t message;
    ck_assert(message_decode(span_of(frame.head), frame.tail, world->fleet.size, &message));
    if (message.type == MSG_HEARTBEAT)
        link_send(link_down, &message);
    else if (message.type == MSG_FAILURE || message.type == MSG_FLEET_FAILURE)
        strv_add(&heard, failure_describe(&message.failure, &world->fleet, 1).text);
    else if (message.type == MSG_DONE)
        strv_addf(&heard, "job %u done", message.job);
    else if (message.type == MSG_KILLED)
        strv_addf(&heard, "%zu killed", message.ranks.count);
    else if (message.type == MSG_ANSWER)
        note_answer(message.data);
    message_release(&message);
    return true;
}

static void on_closed(void *context, const char *why)
{
    strv_add(&heard, "closed");
}

static void start(bool under_scheduler)
{
    static const link_handlers_t handlers = {.closed = on_closed, .frame = on_frame};
    load_settings("");
    world = world_create_headless(
        &(world_options_t){.hosts = 2, .under_scheduler = under_scheduler, .only_relays = true});
    host = &world->hosts[1];
    link_t *links[2];
    host_connect(host, &world->hosts[DAEMON_HEAD], links, true);
    link_listen(link_down = links[0], SIZE_MAX, &handlers, NULL);
    host_start(host, links[1]);
}

static void finish(void)
{
    link_destroy(link_down);
    assert_text(world_destroy(world), NULL);
}

static void tell_daemon(message_t message)
{
    message.destination = DAEMON_ALL;
    message.sequence = message_is_from_head(message.type) ? ++last_sequence : 0;
    link_send(link_down, &message);
}

/* Two ranks, of which the second is on `second_host`. */
static void launch(uint32_t id, const char *script, uint32_t second_host)
{
    uint32_t hosts[] = {1, second_host}, zeroes[2] = {0};
    char *words = xasprintf("program %s", script);
    program_t program = {.argv = strv_split(words, " ")};
    job_t job = {id, .programs = &program, .program_count = 1,
                 .options = {.params.odls_base_sigkill_timeout = 3},
                 .map = {2, hosts, zeroes, zeroes, zeroes, zeroes, {(char *[]){"", NULL}, 1}}};
    tell_daemon((message_t){MSG_LAUNCH, id, .launch.job = &job});
    strv_clear(&program.argv);
    free(words);
}

static void expect_after(double seconds, const char *news)
{
    timeline_run_for(&world->timeline, seconds);
    assert_text(strv_join(&heard, "; "), news);
    strv_clear(&heard);
}

static const char *const endings[][2] = {
    {"join fence finalize", "job 1 done"},
    {"1:exit=3", "rank 1 on n1 exited with status 3; job 1 done"},
    {"join 0:finalize",
     "rank 1 on n1 exited with status 0 without calling MPI_Finalize; job 1 done"},
    {"0:crash=11", "rank 0 on n1 was killed by SIGSEGV; job 1 done"},
    {"0:join 0:abort=5", "rank 0 on n1 called MPI_Abort with code 5; job 1 done"},
    {"1:missing", "rank 1 on n1 cannot be started: there is no such program"},
};

START_TEST(it_reports_how_ranks_end)
{
    start(false);
    launch(1, endings[_i][0], 1);
    expect_after(0.5, endings[_i][1]);
    finish();
}
END_TEST

START_TEST(ranks_get_their_time_and_then_sigkill)
{
    start(false);
    launch(1, "0:trap sleep=100", 1);
    expect_after(1, "");
    tell_daemon((message_t){MSG_END, 1, .ending.manner = END_WITH_TERM});
    tell_daemon((message_t){MSG_END, 1, .ending.manner = END_WITH_TERM});
    expect_after(2.9, "");
    ck_assert_uint_eq(host->live_processes, 1);
    expect_after(0.2, "1 killed; job 1 done");
    finish();
}
END_TEST

START_TEST(strays_get_a_second)
{
    start(false);
    launch(1, "stray", 1);
    expect_after(0.9, "");
    expect_after(0.3, "job 1 done");
    finish();
}
END_TEST

START_TEST(a_job_is_kept_until_it_is_forgotten)
{
    start(false);
    launch(1, "", 1);
    expect_after(100, "job 1 done");
    ck_assert_uint_eq(host->known_jobs, 1);
    tell_daemon((message_t){MSG_FORGET, .job = 1});
    expect_after(1, "");
    ck_assert_uint_eq(host->known_jobs, 0);
    finish();
}
END_TEST

START_TEST(a_lost_peer_fails_what_waits_for_it)
{
    start(false);
    launch(1, _i ? "fence" : "fetch", 2);
    expect_after(1, "");
    tell_daemon(
        (message_t){MSG_ASK, .question = {roll_call_question.name,
                                          .payload = {.data = (uint8_t[]){false}, .size = 1}}});
    expect_after(1, _i ? "1 ranks, 1 fences" : "1 ranks, 0 fences");
    tell_daemon((message_t){MSG_LOST, .lost = 2});
    expect_after(1, _i ? "on n1: a fence failed in the direct algorithm: member 1 was lost; rank 0 "
                         "on n1 exited with status 1; job 1 done"
                       : "rank 0 on n1 exited with status 1; job 1 done");
    finish();
}
END_TEST

START_TEST(an_orphan_ends_its_ranks_and_exits)
{
    start(_i);
    launch(1, "trap sleep=1000", 1);
    expect_after(1, "");
    world->allocation.state = ALLOCATION_ENDING;
    cable_end(host->connections->cable, _i ? LINK_CLOSED : LINK_BROKEN);
    expect_after(_i ? SCHEDULER_GRACE : 3.4, "closed");
    ck_assert_uint_eq(host->live_processes, 2);
    expect_after(5, "");
    ck_assert_int_eq(host->state, HOST_FINISHED);
    finish();
}
END_TEST

START_TEST(told_to_stop_it_says_so_and_leaves)
{
    start(false);
    launch(1, "sleep=1000", 1);
    expect_after(1, "");
    world_signal_daemon(world, 1, SIGTERM, 0);
    expect_after(1, "the daemon on n1 was told to stop, with SIGTERM");
    expect_after(5, "the daemon on n1 was told to stop, with SIGTERM; job 1 done; closed");
    finish();
}
END_TEST

START_TEST(a_signal_by_two_ways_is_one_signal)
{
    start(true);
    launch(1, "trap sleep=5", 1);
    expect_after(1, "");
    world_signal_daemon(world, 1, SIGTERM, SCHEDULER_PID);
    tell_daemon((message_t){MSG_SIGNAL, 1, .signal = SIGTERM});
    expect_after(5, "job 1 done");
    finish(); /* a second SIGTERM is a violation */
}
END_TEST

/* The head's word may come at any time later: a link or the scheduler can hold it up. */
START_TEST(no_rank_gets_a_second_term_from_us)
{
    const message_t relay = {.type = MSG_SIGNAL, .job = 1, .signal = SIGTERM},
                    end = {.type = MSG_END, .job = 1, .ending.manner = END_WITH_TERM};
    start(true);
    launch(1, "trap sleep=1000", 1);
    expect_after(1, "");
    if (_i == 0)
        tell_daemon(relay);
    else
        world_signal_daemon(world, 1, SIGTERM, SCHEDULER_PID);
    expect_after(500, "");
    if (_i == 2)
        tell_daemon(relay);
    expect_after(5, "");
    tell_daemon(end);
    expect_after(5, "2 killed; job 1 done");
    launch(2, "1:trap sleep=10", 1); /* whose ranks have had none */
    tell_daemon((message_t){.type = MSG_SIGNAL, .job = 2, .signal = SIGTERM});
    expect_after(2, "rank 0 on n1 was killed by SIGTERM");
    finish();
}
END_TEST

void add_daemon_tests(TCase *tests)
{
    tcase_add_loop_test(tests, it_reports_how_ranks_end, 0, COUNT_OF(endings));
    tcase_add_test(tests, ranks_get_their_time_and_then_sigkill);
    tcase_add_test(tests, strays_get_a_second);
    tcase_add_test(tests, a_job_is_kept_until_it_is_forgotten);
    tcase_add_loop_test(tests, a_lost_peer_fails_what_waits_for_it, 0, 2);
    tcase_add_loop_test(tests, an_orphan_ends_its_ranks_and_exits, 0, 2);
    tcase_add_test(tests, told_to_stop_it_says_so_and_leaves);
    tcase_add_test(tests, a_signal_by_two_ways_is_one_signal);
    tcase_add_loop_test(tests, no_rank_gets_a_second_term_from_us, 0, 3);
}
