/* Overlays alone, over simulated links. */
#include "orte/overlay/reduction.h"
#include "test/simulation/cable.h"
#include "test/unit/suites.h"

enum { SIZE = 15, ROUNDS = 40 };

typedef struct {
    overlay_t *overlay;
    reducer_t *reducer;
    dispatcher_t of_job;
    cable_t *uplink;
    uint32_t next_from_head, next_at_head;
    bool is_mute;
} node_t;

static timeline_t timeline;
static process_clock_t process;
static const fleet_t fleet = {.size = SIZE, .radix = 2};
static node_t nodes[SIZE];
static size_t answers_merged;

static void on_credit(void *context, message_t *message)
{
    node_t *node = context;
    ck_assert_uint_eq(message->bytes, node->next_from_head++);
}

static void on_lost(void *context, message_t *message)
{
    neighbours_drop(overlay_neighbours(((node_t *) context)->overlay), message->lost);
}

static void on_rank_ended(void *context, message_t *message)
{
    ck_assert_uint_eq(message->rank, nodes[message->source].next_at_head++);
}

static const dispatcher_t *find_job(void *context, uint32_t job)
{
    return &((node_t *) context)->of_job;
}

static void on_closed(void *context, uint32_t neighbour, link_ending_t ending, const char *why)
{
}

static void on_tick(void *context, uint32_t neighbour)
{
}

static void on_question(void *context, asking_t asking, const void *question)
{
    const node_t *node = context;
    roll_answer_t answer = {0};
    if (node->is_mute)
        return;
    group_report_t *report = APPEND(answer.groups, answer.group_count);
    *APPEND(report->daemons, report->daemon_count) = overlay_self(node->overlay);
    reducer_answer(asking, &answer);
}

static void attach(uint32_t child, uint32_t parent)
{
    link_t *links[2];
    cable_release(nodes[child].uplink);
    nodes[child].uplink = cable_create(&process, &process, links, NULL, false);
    overlay_attach_child(nodes[parent].overlay, child, links[0]);
    overlay_attach_parent(nodes[child].overlay, parent, links[1]);
}

static void build(uint64_t seed)
{
    static const handler_t of_fleet[] = {{MSG_LOST, on_lost}, {0}},
                           of_job[] = {
                               {MSG_CREDIT, on_credit}, {MSG_RANK_ENDED, on_rank_ended}, {0}};
    static const overlay_handlers_t handlers = {on_closed, on_tick, on_tick};
    timeline_init(&timeline, seed, 0.2);
    process_clock_init(&process, &timeline);
    for (uint32_t i = 0; i < SIZE; i++) {
        nodes[i].overlay = overlay_create(process.loop, &fleet, i, &handlers, &nodes[i]);
        nodes[i].reducer = reducer_create(nodes[i].overlay);
        reducer_respond(nodes[i].reducer, &roll_call_question, on_question, &nodes[i]);
        overlay_listen(nodes[i].overlay, of_fleet, &nodes[i]);
        dispatcher_add(&nodes[i].of_job, of_job, &nodes[i]);
        overlay_route_by_job(nodes[i].overlay, TO_LOCAL_JOB, find_job, &nodes[i]);
        overlay_route_by_job(nodes[i].overlay, TO_SESSION, find_job, &nodes[i]);
        if (i != DAEMON_HEAD)
            attach(i, tree_parent(tree_of(&fleet), i));
    }
}

static void lose(uint32_t lost)
{
    const membership_t *membership = overlay_membership(nodes[DAEMON_HEAD].overlay);
    size_t count;
    uint32_t *orphans = membership_children(membership, lost, &count);
    cable_reset(nodes[lost].uplink);
    for (size_t i = 0; i < count; i++)
        neighbours_drop(overlay_neighbours(nodes[lost].overlay), orphans[i]);
    neighbours_drop(overlay_neighbours(nodes[lost].overlay), overlay_parent(nodes[lost].overlay));
    overlay_expel(nodes[DAEMON_HEAD].overlay, lost);
    for (size_t i = 0; i < count; i++) {
        cable_reset(nodes[orphans[i]].uplink);
        attach(orphans[i], membership_parent(membership, orphans[i]));
    }
    free(orphans);
}

/* With a bit for each daemon. */
static uint64_t lost_set(const membership_t *membership)
{
    _Static_assert(SIZE <= 64, "the set must fit");
    uint64_t set = 0;
    for (uint32_t daemon = 0; daemon < SIZE; daemon++)
        set |= (uint64_t) membership_is_lost(membership, daemon) << daemon;
    return set;
}

START_TEST(messages_are_applied_once_and_in_order_whatever_links_do)
{
    build((uint64_t) _i);
    const membership_t *membership = overlay_membership(nodes[DAEMON_HEAD].overlay);
    for (uint32_t round = 0; round < ROUNDS; round++) {
        overlay_send(nodes[DAEMON_HEAD].overlay, DAEMON_ALL,
                     &(message_t){MSG_CREDIT, .bytes = round});
        for (uint32_t i = 0; i < SIZE; i++)
            overlay_tell_head(nodes[i].overlay, &(message_t){MSG_RANK_ENDED, .rank = round});
        timeline_run_for(&timeline, timeline_delay(&timeline) * 5);
        uint32_t victim = 1 + random_below(&timeline.random, SIZE - 1);
        if (membership_is_lost(membership, victim))
            continue;
        if (round % 16 == 15) {
            lose(victim);
        } else {
            cable_reset(nodes[victim].uplink);
            attach(victim, membership_parent(membership, victim));
        }
    }
    timeline_run_for(&timeline, 60);
    ck_assert(!timeline_step(&timeline)); /* all is acknowledged, and nothing ticks */
    for (uint32_t i = 0; i < SIZE; i++) {
        if (!membership_is_lost(membership, i)) {
            ck_assert_uint_eq(nodes[i].next_from_head, ROUNDS);
            ck_assert_uint_eq(nodes[i].next_at_head, ROUNDS);
            ck_assert_uint_eq(lost_set(overlay_membership(nodes[i].overlay)), lost_set(membership));
        }
    }
}
END_TEST

static void on_answer(void *context, void *merged)
{
    const roll_answer_t *answer = merged;
    ck_assert_uint_eq(answer->group_count, 1);
    answers_merged = answer->groups[0].daemon_count;
}

START_TEST(answers_merge_and_a_slow_daemon_hides_no_other)
{
    build(1);
    nodes[1].is_mute = true;
    cable_reset(nodes[6].uplink); /* with 13 and 14 below it */
    reducer_ask(nodes[DAEMON_HEAD].reducer, &roll_call_question, &(roll_call_t){0}, 20, on_answer,
                NULL);
    timeline_run_for(&timeline, 21);
    ck_assert_uint_eq(answers_merged, SIZE - 4);
}
END_TEST

START_TEST(a_question_is_asked_again_when_a_link_is_back)
{
    build(1);
    cable_reset(nodes[6].uplink);
    reducer_ask(nodes[DAEMON_HEAD].reducer, &roll_call_question, &(roll_call_t){0}, 0, on_answer,
                NULL);
    timeline_run_for(&timeline, 10);
    ck_assert_uint_eq(answers_merged, 0);
    attach(6, 2);
    timeline_run_for(&timeline, 10);
    ck_assert_uint_eq(answers_merged, SIZE);
}
END_TEST

START_TEST(the_tree_is_a_function_of_who_is_lost)
{
    membership_t *membership = membership_create(tree_of(&fleet));
    for (uint32_t i = 0; i < 4; i++)
        membership_lose(membership, (uint32_t[]){3, 1, 3, 8}[i]);
    size_t count;
    uint32_t *children = membership_children(membership, DAEMON_HEAD, &count);
    ck_assert_uint_eq(lost_set(membership), 1 << 1 | 1 << 3 | 1 << 8);
    ck_assert(count == 3 && children[0] == 2 && children[1] == 4 && children[2] == 7);
    ck_assert(membership_parent(membership, 7) == DAEMON_HEAD &&
              membership_parent(membership, 9) == 4);
    free(children);
    membership_destroy(membership);
}
END_TEST

void add_overlay_tests(TCase *tests)
{
    tcase_add_loop_test(tests, messages_are_applied_once_and_in_order_whatever_links_do, 0, 20);
    tcase_add_test(tests, answers_merge_and_a_slow_daemon_hides_no_other);
    tcase_add_test(tests, a_question_is_asked_again_when_a_link_is_back);
    tcase_add_test(tests, the_tree_is_a_function_of_who_is_lost);
}
