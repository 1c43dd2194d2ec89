/* The order in which failed ranks are named. */
#include "orte/head/session/blame.h"
#include "test/unit/suites.h"

enum { RANKS = 4 };

#define TRACEBACK "Traceback (most recent call last):\n"
#define LOST_PEER TRACEBACK "ConnectionResetError: [Errno 104] Connection reset by peer\n"
#define EXITS "exits"
#define EXITS_LATE "exits late"

typedef struct {
    double time;
    uint32_t rank;
    const char *text; /* for its stderr, unless it is one of the two above */
} event_t;

/* In `order`, a star marks a rank that has not exited by itself. */
static const struct {
    event_t events[7];
    const char *order;
} stories[] = {
    /* Without reports, the exits decide. */
    {{{1, 3, EXITS}, {2, 1, EXITS}, {3, 0, EXITS_LATE}}, "3 1"},
    /* The cause exits second, late, or never. */
    {{{1, 2, TRACEBACK}, {1.1, 0, TRACEBACK}, {2, 0, EXITS}, {2.1, 2, EXITS}}, "2 0"},
    {{{1, 2, TRACEBACK}, {1.5, 0, EXITS}, {1.6, 2, EXITS_LATE}}, "2* 0"},
    {{{1, 2, TRACEBACK}, {1.1, 0, EXITS}}, "2* 0"},
    /* It closes its connections before it reports, or long after, or it reports nothing. */
    {{{1, 0, LOST_PEER}, {1.1, 2, TRACEBACK}, {1.2, 1, LOST_PEER}, {2, 0, EXITS}}, "2* 0 1*"},
    {{{1, 3, TRACEBACK}, {9, 2, TRACEBACK}, {20, 0, LOST_PEER}, {21, 0, EXITS}}, "2* 0"},
    {{{1, 0, LOST_PEER}, {2, 0, EXITS}, {2.1, 2, EXITS}}, "2 0"},
    /* Its host is slow to tell of its exit, or to send its report. */
    {{{1, 0, "Fatal error in MPI_Recv\n"}, {1.01, 2, EXITS}, {1.02, 0, EXITS}}, "2 0"},
    {{{1, 0, LOST_PEER}, {1.1, 0, EXITS}, {1.2, 2, TRACEBACK}}, "2* 0"},
    /* Healthy ranks log errors and handled exceptions, and may raise one on SIGTERM. */
    {{{1, 0, "error 1e-5\n"}, {1.1, 2, EXITS}}, "2"},
    {{{1, 0, "error 1e-5\n"}, {2, 2, EXITS}, {2.1, 0, EXITS_LATE}}, "2"},
    {{{1, 0, "error 1e-5\n"}, {2, 2, EXITS}, {2.1, 0, EXITS}}, "2 0"},
    {{{1, 0, TRACEBACK}, {5, 2, TRACEBACK}, {5.1, 1, LOST_PEER}, {5.2, 1, EXITS}}, "2* 1"},
    {{{1, 0, TRACEBACK}, {5, 2, TRACEBACK}, {5.1, 0, LOST_PEER}, {5.2, 0, EXITS}}, "2* 0"},
    {{{1, 0, "error 1e-5\n"}, {1.1, 2, TRACEBACK}, {1.2, 1, LOST_PEER}, {1.3, 1, EXITS}}, "2* 1"},
    {{{1, 0, "error 1e-5\n"}, {1.1, 2, TRACEBACK}, {1.2, 2, EXITS}, {1.3, 0, EXITS_LATE}}, "2"},
    {{{1, 0, TRACEBACK}, {2.5, 0, "error 1\n"}, {4, 0, "error 0.1\n"}, {5, 2, EXITS}}, "2"},
    {{{1, 0, TRACEBACK}, {99, 1, LOST_PEER}, {100, 1, EXITS}}, "1"},
    {{{1, 1, LOST_PEER}, {2, 1, EXITS}, {2.1, 0, TRACEBACK}, {2.2, 0, EXITS_LATE}}, "1"},
};

static uint32_t hosts[RANKS];
static job_t description = {.id = 1, .map = {.size = RANKS, .host = hosts}};
static const running_job_t job = {.description = &description, .number = 1};

START_TEST(the_likeliest_cause_comes_first)
{
    stderr_notes_t notes = {0};
    failed_ranks_t exits = {0};
    for (const event_t *event = stories[_i].events; event->text; event++) {
        failure_t exit = {.kind = FAILURE_EXIT, .job = 1, .rank = event->rank, .status = 1};
        if (after_prefix(event->text, EXITS))
            failed_ranks_add(&exits,
                             (failed_rank_t){.failure = exit,
                                             .time = event->time,
                                             .is_late = same_text(event->text, EXITS_LATE)});
        else
            stderr_notes_take(&notes, &job, event->rank, span_of_text(event->text), true,
                              event->time);
    }
    failed_ranks_t order = blame_order(&exits, &notes);
    strv_t words = {0};
    for (const failed_rank_t *rank = order.items; rank < order.items + order.count; rank++)
        strv_addf(&words, "%u%s", rank->failure.rank,
                  rank->failure.kind == FAILURE_ERROR ? "*" : "");
    assert_text(strv_join(&words, " "), stories[_i].order);
    strv_clear(&words);
    failed_ranks_clear(&order);
    failed_ranks_clear(&exits);
    stderr_notes_prune(&notes, NULL);
}
END_TEST

START_TEST(only_the_end_of_unshown_stderr_is_quoted)
{
    stderr_notes_t notes = {0};
    stderr_notes_take(&notes, &job, 0, span_of_text(TRACEBACK), true, 0);
    for (unsigned i = 0; i < 1000; i++)
        stderr_notes_take(&notes, &job, 1, span_of_text(phrase_of("%u\n", i).text), false, 0);
    assert_text(stderr_notes_quote(&notes, (proc_t){.job = 1, .rank = 0}), NULL);
    assert_text(stderr_notes_quote(&notes, (proc_t){.job = 1, .rank = 1}),
                "\n    992\n    993\n    994\n    995\n    996\n    997\n    998\n    999");
    ck_assert_uint_le(strlen(stderr_notes_find(&notes, (proc_t){.job = 1, .rank = 1}).unshown),
                      2048);
    stderr_notes_prune(&notes, NULL);
}
END_TEST

void add_blame_tests(TCase *tests)
{
    tcase_add_loop_test(tests, the_likeliest_cause_comes_first, 0, COUNT_OF(stories));
    tcase_add_test(tests, only_the_end_of_unshown_stderr_is_quoted);
}
