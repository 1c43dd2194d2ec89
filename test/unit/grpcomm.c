/* The base's contract, on two daemons whose messages the test delivers by hand. */
#include "orte/mca/grpcomm/base/grpcomm.h"
#include "orte/mca/grpcomm/direct/trees.h"
#include "orte/sim/sim.h"
#include "test/unit/suites.h"

typedef struct {
    grpcomm_envelope_t envelope;
    blocks_t *blocks;
} letter_t;

static grpcomm_choice_t choices[2];
static grpcomm_t *bases[2];
static letter_t letters[16];
static size_t letter_count;
static strv_t outcomes;

static void on_send(void *context, uint32_t daemon, const grpcomm_envelope_t *envelope,
                    const blocks_t *blocks)
{
    letters[letter_count++] = (letter_t){*envelope, blocks_ref(blocks)};
}

static void on_done(void *context, const blocks_t *result, const char *failure)
{
    span_t data = blocks_payloads(result);
    strv_take(&outcomes,
              failure ? xstrdup(failure) : xstrndup((const char *) data.data, data.size));
}

static void choose(grpcomm_choice_t *choice, const char *name)
{
    ck_assert(grpcomm_choice_load(component_find("grpcomm", name, &(problem_t){0}), choice,
                                  &(problem_t){0}));
}

static void set_up(void)
{
    load_settings("");
    for (size_t i = 0; i < 2; i++) {
        choose(&choices[i], "rcd");
        bases[i] = grpcomm_create(&choices[i], 250, on_send, NULL);
    }
}

static void start(uint32_t self, uint32_t scope, const char *contribution)
{
    static const uint32_t daemons[] = {0, 1};
    grpcomm_start(bases[self],
                  &(grpcomm_call_t){.group.scope = scope,
                                    .daemons = daemons,
                                    .size = 2,
                                    .self = self,
                                    .contribution = {.data = (const uint8_t *) contribution,
                                                     .size = strlen(contribution)},
                                    .done = on_done});
}

static bool deliver(size_t letter)
{
    return grpcomm_deliver(bases[!letters[letter].envelope.from], &letters[letter].envelope,
                           letters[letter].blocks);
}

static void assert_outcomes(const char *wanted)
{
    assert_text(strv_join(&outcomes, " "), wanted);
}

START_TEST(a_message_before_the_job_is_known_is_parked)
{
    set_up();
    start(1, 7, "b");
    ck_assert(deliver(0));
    assert_outcomes("");
    start(0, 7, "a");
    assert_outcomes("ab");
    ck_assert_uint_eq(grpcomm_stats(bases[0])->parked_bytes, 0);
}
END_TEST

START_TEST(repeats_and_stragglers_are_dropped)
{
    set_up();
    start(1, 1, "b");
    ck_assert(deliver(0) && deliver(0));
    start(0, 1, "a");
    start(0, 1, "c");
    ck_assert(deliver(0));
    assert_outcomes("ab");
    ck_assert_uint_eq(grpcomm_stats(bases[0])->repeats, 1);
    ck_assert_uint_eq(grpcomm_stats(bases[0])->unwanted, 1);
}
END_TEST

START_TEST(collectives_in_flight_are_told_apart)
{
    set_up();
    start(1, 1, "b");
    start(1, 1, "d");
    start(1, 2, "f");
    start(0, 2, "e");
    start(0, 1, "a");
    start(0, 1, "c");
    ck_assert(deliver(1) && deliver(2) && deliver(0));
    assert_outcomes("cd ef ab");
}
END_TEST

START_TEST(parking_has_a_limit)
{
    set_up();
    for (int i = 0; i < 3; i++)
        start(1, 1, "b");
    ck_assert(deliver(0) && deliver(1) && !deliver(2));
    grpcomm_forget(bases[0], 1);
    ck_assert_uint_eq(grpcomm_stats(bases[0])->parked_bytes, 0);
}
END_TEST

START_TEST(different_algorithms_are_an_error)
{
    set_up();
    choose(&choices[1], "brks");
    start(1, 1, "b");
    ck_assert(deliver(0));
    start(0, 1, "a");
    ck_assert_contains(outcomes.items[0],
                       "one runs brks's allgather of 2 from root 0, another rcd's");
}
END_TEST

START_TEST(waiting_is_visible_and_ends_with_a_loss)
{
    set_up();
    start(0, 1, "a");
    size_t count;
    uint32_t *awaited = grpcomm_awaited(bases[0], &(grpcomm_group_t){.scope = 1}, 0, &count);
    ck_assert(count == 1 && awaited[0] == 1);
    free(awaited);
    grpcomm_daemon_lost(bases[0], 1);
    start(0, 2, "a");
    assert_outcomes("member 1 was lost member 1 was lost");
}
END_TEST

static const struct {
    const char *name;
    uint64_t messages; /* at 100 daemons */
    uint32_t steps;
} costs[] = {{"direct", 198, 4}, {"rcd", 64 * 6 + 36 * 2, 8}, {"brks", 700, 7}};

START_TEST(hundreds_of_rounds_survive_a_laggard)
{
    load_settings("");
    choose(&choices[0], costs[_i].name);
    scenario_t scenario = scenario_default(100);
    scenario.bytes = 16;
    outcome_t outcome = simulate(&choices[0], &scenario);
    ck_assert(outcome.verified && outcome.messages == costs[_i].messages &&
              outcome.steps == costs[_i].steps);
    scenario = scenario_default(13);
    scenario.rounds = 300;
    scenario.lag = scenario.jitter = 1e-3;
    scenario.real_bytes = true;
    outcome = simulate(&choices[0], &scenario);
    ck_assert_msg(outcome.verified, "%s", outcome.failure);
}
END_TEST

START_TEST(no_position_has_children_in_both_binary_trees)
{
    for (uint32_t size = 3; size < 300; size++) {
        for (uint32_t position = 1; position < size; position++) {
            uint32_t trees_with_children = 0;
            for (uint32_t tree = 0; tree < 2; tree++) {
                binary_place_t place = binary_place(tree, position, size),
                               above = binary_place(tree, place.parent, size);
                ck_assert(above.children[0] == position || above.children[1] == position);
                trees_with_children += place.children[0] || place.children[1];
            }
            ck_assert_uint_le(trees_with_children, 1);
        }
    }
}
END_TEST

/* The sizes of real blocks, and those just below each change in the way of the release. */
static const uint32_t shapes[][2] = {{4, 16384}, {8, 8192},  {16, 499},    {16, 65536},   {32, 243},
                                     {64, 371},  {64, 1024}, {64, 65536},  {128, 751},    {255, 20},
                                     {1024, 11}, {1024, 64}, {1024, 1024}, {1024, 65536}, {4095, 6},
                                     {4096, 1},  {4096, 54}};

START_TEST(direct_is_near_the_bound)
{
    load_settings("");
    choose(&choices[0], "direct");
    scenario_t scenario = scenario_default(shapes[_i][0]);
    scenario.bytes = shapes[_i][1];
    outcome_t outcome = simulate(&choices[0], &scenario);
    ck_assert(outcome.verified);
    ck_assert_double_le(outcome.seconds, 2.5 * scenario_bound(&scenario));
}
END_TEST

/* With two daemons, brks is one message each way. */
static const struct {
    network_model_t network;
    double seconds;
} networks[] = {{{.latency = 3, .overhead = 2, .bandwidth = 1000}, 3 + 2 + 10},
                {{.bandwidth = 1000, .connect = 7}, 7 + 10},
                {{.bandwidth = 1000, .burst = 4000}, 10 - 4},
                {{.bandwidth = 1000, .switch_size = 1, .uplink = 500}, 20},
                {{.bandwidth = 1000, .switch_size = 2, .uplink = 500}, 10}};

START_TEST(the_network_model_adds_up)
{
    load_settings("");
    choose(&choices[0], "brks");
    scenario_t scenario = scenario_default(2);
    scenario.bytes = 10000 - GRPCOMM_ENVELOPE_BYTES - 16;
    scenario.network = networks[_i].network;
    ck_assert_double_eq_tol(simulate(&choices[0], &scenario).seconds, networks[_i].seconds, 1e-6);
}
END_TEST

void add_grpcomm_tests(TCase *tests)
{
    tcase_add_test(tests, no_position_has_children_in_both_binary_trees);
    tcase_add_loop_test(tests, direct_is_near_the_bound, 0, COUNT_OF(shapes));
    tcase_add_loop_test(tests, the_network_model_adds_up, 0, COUNT_OF(networks));
    tcase_add_test(tests, a_message_before_the_job_is_known_is_parked);
    tcase_add_test(tests, repeats_and_stragglers_are_dropped);
    tcase_add_test(tests, collectives_in_flight_are_told_apart);
    tcase_add_test(tests, parking_has_a_limit);
    tcase_add_test(tests, different_algorithms_are_an_error);
    tcase_add_test(tests, waiting_is_visible_and_ends_with_a_loss);
    tcase_add_loop_test(tests, hundreds_of_rounds_survive_a_laggard, 0, COUNT_OF(costs));
}
