#include "orte/runtime/settings.h"
#include "test/unit/suites.h"

void assert_text(char *made, const char *wanted)
{
    ck_assert_pstr_eq(made, wanted);
    free(made);
}

void load_settings(const char *settings)
{
    strv_t given = strv_split(settings, " "), for_ranks = {0};
    strv_add(&given, "mca_base_component_path=" BUILD_FOLDER);
    problem_t problem;
    ck_assert_msg(settings_load(&given, &for_ranks, &problem), "%s", problem.text);
    strv_clear(&given);
    strv_clear(&for_ranks);
}

int main(void)
{
    static const struct {
        const char *name;
        void (*add)(TCase *tests);
    } cases[] = {{"util", add_util_tests},     {"mca", add_mca_tests},
                 {"blocks", add_blocks_tests}, {"grpcomm", add_grpcomm_tests},
                 {"hosts", add_hosts_tests},   {"rmaps", add_rmaps_tests},
                 {"pmi", add_pmi_tests},       {"dataplane", add_dataplane_tests}};
    setenv("HOME", "/nonexistent", true);
    Suite *suite = suite_create("rollcall");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        TCase *tests = tcase_create(cases[i].name);
        tcase_set_timeout(tests, 120);
        cases[i].add(tests);
        suite_add_tcase(suite, tests);
    }
    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);
    int run = srunner_ntests_run(runner), failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    printf("unit: %d passed, %d failed\n", run - failed, failed);
    return failed > 0;
}
