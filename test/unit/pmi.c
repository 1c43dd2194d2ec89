
#include "orte/job/soft.h"
#include "orte/pmi/compat/handshake.h"
#include "orte/pmi/simple/mapping.h"
#include "orte/pmi/simple/pmi1_wire.h"
#include "orte/pmi/simple/pmi2_wire.h"
#include "orte/pmi/simple/spawn_fields.h"
#include "test/unit/suites.h"

static const struct {
    uint32_t hosts[6];
    const char *mapping;
} mappings[] = {{{1, 1, 2, 2, 3, 3}, "(vector,(0,3,2))"},
                {{2, 1, 2, 1, 2, 1}, "(vector,(0,2,1),(0,2,1),(0,2,1))"},
                {{1, 1, 1, 2, 2, 3}, "(vector,(0,1,3),(1,1,2),(2,1,1))"},
                {{0}, "(vector,(0,1,6))"}};

START_TEST(process_mappings_are_compact)
{
    job_t job = {.map = {.size = 6, .host = (uint32_t *) mappings[_i].hosts}};
    job.roster = roster_create(&job.map, 4);
    assert_text(process_mapping(&job, 4), mappings[_i].mapping);
    roster_clear(&job.roster);
}
END_TEST

START_TEST(commands_are_cut_whole)
{
    static const char text[] =
        "cmd=put key=k value=a b=c\nmcmd=spawn\nexecname=x y\nendcmd\ncmd=ge";
    const char *wanted[] = {"cmd=put|key=k|value=a b=c", "mcmd=spawn|execname=x y"}, *at = text;
    strv_t fields;
    for (size_t i = 0; i < 2; i++) {
        at += pmi1_parse(at, strlen(at), &fields);
        assert_text(strv_join(&fields, "|"), wanted[i]);
        strv_clear(&fields);
    }
    ck_assert_uint_eq(pmi1_parse(at, strlen(at), &fields), 0);
}
END_TEST

static const struct {
    const char *text, *fields; /* NULL if it is malformed */
} frames[] = {{"12    cmd=a;k=b c;", "cmd=a|k=b c"},
              {"    12cmd=a;k=b=c;", "cmd=a|k=b=c"},
              {"18    cmd=a;k=;;b;;;l=;;", NULL},
              {"17    cmd=a;k=;;b;;;l=;", "cmd=a|k=;b;|l="},
              {"5     cmd=a", NULL},
              {"10    cmd=a;b;c=", NULL},
              {"9     cmd=a;=b;", NULL},
              {"10    k=b;cmd=a;", NULL},
              {"0     ", NULL},
              {" -6   cmd=a;", NULL},
              {"6 6   cmd=a;", NULL},
              {"1\n", NULL}};

START_TEST(pmi2_commands_are_whole_or_malformed)
{
    const char *text = frames[_i].text;
    strv_t fields;
    for (size_t size = 0; frames[_i].fields && size < strlen(text); size++)
        ck_assert_uint_eq(pmi2_parse(text, size, &fields), 0);
    ck_assert_uint_eq(pmi2_parse(text, strlen(text), &fields),
                      frames[_i].fields ? strlen(text) : PMI2_MALFORMED);
    assert_text(strv_join(&fields, "|"), frames[_i].fields ? frames[_i].fields : "");
    strv_clear(&fields);
}
END_TEST

START_TEST(a_pmi2_answer_names_its_command_and_thread)
{
    strv_t command = strv_split("cmd=kvs-get thrid=0x1 key=k", " "),
           fields = strv_split("value=a;b rc=0", " ");
    assert_text(pmi2_format_answer(&command, &fields),
                "47    cmd=kvs-get-response;thrid=0x1;value=a;;b;rc=0;");
    strv_clear(&command);
    strv_clear(&fields);
}
END_TEST

START_TEST(a_pmi2_spawn_has_a_segment_for_each_program)
{
    strv_t fields = strv_split("cmd=spawn ppkey0=port ppval0=p subcmd=a maxprocs=2 argv0=x argv1=y "
                               "subcmd=b maxprocs=3 infokey0=wdir infoval0=/w",
                               " ");
    job_spec_t spec = {0};
    ck_assert(spawn_fields_parse(&fields, &pmi2_spawn_names, "/", &spec, &(problem_t){0}));
    ck_assert_uint_eq(spec.segment_count, 2);
    assert_text(strv_join(&spec.segments[0].program.argv, " "), "a x y");
    assert_text(strv_join(&spec.segments[1].program.argv, " "), "b");
    ck_assert(spec.segments[0].count == 2 && spec.segments[1].count == 3);
    ck_assert_ptr_null(spec.segments[0].program.wdir);
    ck_assert_str_eq(spec.segments[1].program.wdir, "/w");
    ck_assert_str_eq(env_get(&spec.preput, "port"), "p");
    job_spec_clear(&spec);
    strv_clear(&fields);
}
END_TEST

START_TEST(groups_are_sorted_and_checked)
{
    static const char *const bad[] = {"", "0,5:1", "0,,1", "1,", "-1", "0:x", "0:", "ALL:1"};
    pmi1_group_t group;
    ck_assert(pmi1_parse_group("4,0,2:-7", 5, &group));
    ck_assert(group.kind == GROUP_LISTED && group.tag == -7);
    assert_text(ids_compress(group.ranks.items, group.ranks.count), "0,2,4");
    idset_clear(&group.ranks);
    ck_assert(pmi1_parse_group("NODE:3", 5, &group) && group.kind == GROUP_NODE && group.tag == 3);
    ck_assert(pmi1_parse_group("WORLD", 5, &group) && group.kind == GROUP_WORLD && !group.tag);
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        ck_assert_msg(!pmi1_parse_group(bad[i], 5, &group), "%s", bad[i]);
        idset_clear(&group.ranks);
    }
}
END_TEST

START_TEST(a_long_cyclic_mapping_is_given_once)
{
    uint32_t hosts[400];
    for (uint32_t rank = 0; rank < COUNT_OF(hosts); rank++)
        hosts[rank] = rank % 2;
    job_t job = {.map = {.size = COUNT_OF(hosts), .host = hosts}};
    job.roster = roster_create(&job.map, 2);
    assert_text(process_mapping(&job, 2), "(vector,(0,2,1))");
    roster_clear(&job.roster);
}
END_TEST

START_TEST(only_a_whole_handshake_of_ours_passes)
{
    struct {
        uint32_t header[4];
        char body[64];
    } hello = {{0, 0, 64, 0},
               "native\0\0\0\0\2ab\0rollcall-0123456789abcdef@7\0\0\0\0\1"
               "4.2.2"};
    const token_t ours = {"0123456789abcdef"};
    size_t needed;
    pmix_client_t client;
    span_t whole = {.data = (const uint8_t *) &hello, .size = sizeof hello};
    ck_assert(handshake_read(&ours, (span_t){NULL, whole.data, 20}, &needed, &client) ==
                  HANDSHAKE_PARTIAL &&
              needed == sizeof hello);
    ck_assert(handshake_read(&ours, whole, &needed, &client) == HANDSHAKE_WHOLE && client.job == 7);
    ck_assert_str_eq(client.version, "4.2.2");
    ck_assert(handshake_read(&(token_t){"ffffffffffffffff"}, whole, &needed, &client) ==
              HANDSHAKE_FOREIGN);
    hello.body[13] = 3; /* a tool */
    ck_assert(handshake_read(&ours, whole, &needed, &client) == HANDSHAKE_WHOLE && client.job == 0);
}
END_TEST

START_TEST(soft_counts_round_down)
{
    static const uint32_t wanted[] = {0, 0, 2, 2, 4, 4, 6, 7, 8, 8, 10, 10};
    for (uint32_t most = 0; most < COUNT_OF(wanted); most++) {
        ck_assert_uint_eq(soft_round_down("2:10:2,7", most), wanted[most]);
        ck_assert_uint_eq(soft_round_down("7, 10:1:-2", most), wanted[most]);
    }
    ck_assert(soft_check("-3:0", &(problem_t){0}));
    ck_assert(!soft_check("1:5:0", &(problem_t){0}) && !soft_check("5:1", &(problem_t){0}) &&
              !soft_check("some", &(problem_t){0}));
}
END_TEST

static const struct {
    uint32_t size, hosts;
    char *gds, *pset;
    reordering_t asked, settled;
    bool is_large, is_whole;
} ways[] = {
    {.size = 4095, .is_whole = true},
    {.size = 4096, .settled = REORDERING_OFF, .is_large = true},
    {.size = 4096, .gds = "hash", .settled = REORDERING_OFF, .is_large = true},
    {.size = 4096,
     .gds = "ds21,hash",
     .settled = REORDERING_OFF,
     .is_large = true,
     .is_whole = true},
    {.size = 4096, .pset = "ocean", .settled = REORDERING_OFF, .is_large = true, .is_whole = true},
    {.size = 32768,
     .asked = REORDERING_WANTED,
     .settled = REORDERING_WANTED,
     .is_large = true,
     .is_whole = true},
    {.size = 32769, .asked = REORDERING_WANTED, .settled = REORDERING_OFF, .is_large = true},
    {.size = 128,
     .hosts = 1,
     .asked = REORDERING_ON_ONE_HOST,
     .settled = REORDERING_ON_ONE_HOST,
     .is_whole = true},
    {.size = 128,
     .hosts = 2,
     .asked = REORDERING_ON_ONE_HOST,
     .settled = REORDERING_OFF,
     .is_whole = true}};

START_TEST(a_jobs_size_and_needs_choose_its_way)
{
    job_t job = {.programs = &(program_t){.pset = ways[_i].pset},
                 .program_count = 1,
                 .map.size = ways[_i].size,
                 .roster.host_count = ways[_i].hosts,
                 .options = {.params = {.pmi_lazy_from = 4096, .pmi_share_from = 128},
                             .pmi = {.gds = ways[_i].gds, .reordering = ways[_i].asked}}};
    job_t child = {.map.size = 1, .options = job.options};
    job_settle_pmi(&job, NULL);
    job_settle_pmi(&child, &job);
    ck_assert(job.options.pmi.is_large == ways[_i].is_large &&
              child.options.pmi.is_large == ways[_i].is_large);
    ck_assert(job.options.pmi.reordering == ways[_i].settled &&
              child.options.pmi.reordering == ways[_i].settled);
    ck_assert(job_is_lazy(&job) != ways[_i].is_whole &&
              job_shares_store(&job) == ways[_i].is_whole);
}
END_TEST

void add_pmi_tests(TCase *tests)
{
    tcase_add_loop_test(tests, process_mappings_are_compact, 0, COUNT_OF(mappings));
    tcase_add_test(tests, a_long_cyclic_mapping_is_given_once);
    tcase_add_test(tests, soft_counts_round_down);
    tcase_add_loop_test(tests, a_jobs_size_and_needs_choose_its_way, 0, COUNT_OF(ways));
    tcase_add_test(tests, commands_are_cut_whole);
    tcase_add_loop_test(tests, pmi2_commands_are_whole_or_malformed, 0, COUNT_OF(frames));
    tcase_add_test(tests, a_pmi2_answer_names_its_command_and_thread);
    tcase_add_test(tests, a_pmi2_spawn_has_a_segment_for_each_program);
    tcase_add_test(tests, groups_are_sorted_and_checked);
    tcase_add_test(tests, only_a_whole_handshake_of_ours_passes);
}
