
#include "orte/pmi/compat/port.h"
#include "orte/pmi/pmi1_wire.h"
#include "test/unit/suites.h"

static const struct {
    uint32_t hosts[6];
    const char *mapping;
} mappings[] = {{{1, 1, 2, 2, 3, 3}, "(vector,(0,3,2))"},
                {{2, 1, 2, 1, 2, 1}, "(vector,(0,2,1))"},
                {{1, 1, 1, 2, 2, 3}, "(vector,(0,1,3),(1,1,2),(2,1,1))"},
                {{0}, "(vector,(0,1,6))"}};

START_TEST(process_mappings_are_compact)
{
    job_t job = {.map = {.size = 6, .host = (uint32_t *) mappings[_i].hosts}};
    job.roster = roster_create(&job.map, 4);
    assert_text(pmi1_process_mapping(&job, 4), mappings[_i].mapping);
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

START_TEST(only_a_whole_handshake_of_ours_passes)
{
    struct {
        uint32_t header[4];
        char body[32];
    } hello = {{0, 0, 32, 0}, "rollcall-0123456789abcdef@7"};
    size_t needed;
    uint32_t job;
    const uint8_t *bytes = (const uint8_t *) &hello;
    ck_assert(port_inspect(&(token_t){"0123456789abcdef"}, bytes, 20, &needed, &job) ==
                  HANDSHAKE_PARTIAL &&
              needed == sizeof hello);
    ck_assert(port_inspect(&(token_t){"0123456789abcdef"}, bytes, sizeof hello, &needed, &job) ==
                  HANDSHAKE_WHOLE &&
              job == 7);
    ck_assert(port_inspect(&(token_t){"ffffffffffffffff"}, bytes, sizeof hello, &needed, &job) ==
              HANDSHAKE_FOREIGN);
}
END_TEST

void add_pmi_tests(TCase *tests)
{
    tcase_add_loop_test(tests, process_mappings_are_compact, 0, COUNT_OF(mappings));
    tcase_add_test(tests, commands_are_cut_whole);
    tcase_add_test(tests, only_a_whole_handshake_of_ours_passes);
}
