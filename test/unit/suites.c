#include "test/unit/suites.h"

#include "orte/runtime/settings.h"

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
    ck_assert_msg(settings_load(&given, NULL, &for_ranks, &problem), "%s", problem.text);
    strv_clear(&given);
    strv_clear(&for_ranks);
}

int run_suite(const char *name, const suite_part_t *parts)
{
    setenv("HOME", "/nonexistent", true);
    Suite *suite = suite_create(name);
    for (; parts->name; parts++) {
        TCase *tests = tcase_create(parts->name);
        tcase_set_timeout(tests, 120);
        parts->add(tests);
        suite_add_tcase(suite, tests);
    }
    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);
    int run = srunner_ntests_run(runner), failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    printf("%s: %d passed, %d failed\n", name, run - failed, failed);
    return failed > 0;
}
