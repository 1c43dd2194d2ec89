#include "opal/mca/components.h"
#include "opal/mca/params.h"
#include "opal/sys/files.h"
#include "orte/runtime/settings.h"
#include "test/unit/suites.h"

START_TEST(the_strongest_source_wins)
{
    setenv("PRTE_MCA_plm_ssh_args", "weakest", true);
    setenv("OMPI_MCA_plm_rsh_args", "theirs", true);
    setenv("OMPI_MCA_routed_radix", "3", true);
    setenv("ROLLCALL_MCA_routed_radix", "4", true);
    setenv("ROLLCALL_MCA_grpcomm_direct_radix", "5", true);
    load_settings("grpcomm_direct_radix=6");
    ck_assert_str_eq(param_text("plm_rsh_args"), "theirs");
    ck_assert_int_eq(param_int("routed_radix"), 4);
    ck_assert_int_eq(param_int("grpcomm_direct_radix"), 6);
    ck_assert_str_eq(param_source_name(params_find("grpcomm_direct_radix")), "command line");
}
END_TEST

static const char *const bad_settings[][2] = {
    {"routed_radix=0", "routed_radix must be a whole number from 1 to"},
    {"odls_shortcuts=maybe", "true or false, not \"maybe\""},
    {"errmgr_warn_after=-1", "number of seconds"},
    {"routed_raddix=2", "did you mean routed_radix?"},
    {"grpcom=rcd", "did you mean grpcomm?"}};

START_TEST(bad_settings_are_explained)
{
    strv_t given = strv_split(bad_settings[_i][0], " "), for_ranks = {0};
    problem_t problem;
    ck_assert(!settings_load(&given, NULL, &for_ranks, &problem));
    ck_assert_contains(problem.text, bad_settings[_i][1]);
    strv_clear(&given);
}
END_TEST

START_TEST(other_settings_reach_the_ranks)
{
    strv_t given = strv_split("pml=ob1 routed_radix=2 btl_tcp_if_include=eth0", " "),
           for_ranks = {0};
    ck_assert(settings_load(&given, NULL, &for_ranks, &(problem_t){0}));
    assert_text(strv_join(&for_ranks, " "), "OMPI_MCA_pml=ob1 OMPI_MCA_btl_tcp_if_include=eth0");
    strv_clear(&given);
    strv_clear(&for_ranks);
}
END_TEST

static const char *const selections[][2] = {
    {"", "direct"}, {"grpcomm=brks,rcd", "rcd"}, {"grpcomm=^rcd", "direct"}};

START_TEST(selection_loads_nothing)
{
    load_settings(selections[_i][0]);
    selection_t selection;
    ck_assert(components_select("grpcomm", param_text("grpcomm"), &selection, &(problem_t){0}));
    ck_assert_str_eq(selection.items[0]->descriptor.name, selections[_i][1]);
    for (const component_t *component = components_first(); component; component = component->next)
        ck_assert_ptr_null(component->module);
    free(selection.items);
}
END_TEST

static const struct {
    const char *setting, *variable;
    bool has_pbs;
} launchers[] = {{"", "UNRELATED", false},
                 {"", "PBS_JOBID", true},
                 {"plm=pbs", "UNRELATED", true},
                 {"plm=^ssh,join", "UNRELATED", false}};

START_TEST(a_schedulers_component_needs_its_variables_or_its_name)
{
    clearenv();
    setenv(launchers[_i].variable, "1", true);
    load_settings(launchers[_i].setting);
    selection_t selection;
    ck_assert(components_select("plm", param_text("plm"), &selection, &(problem_t){0}));
    bool has_pbs = false;
    for (size_t i = 0; i < selection.count; i++)
        has_pbs |= same_text(selection.items[i]->descriptor.name, "pbs");
    ck_assert(has_pbs == launchers[_i].has_pbs);
    free(selection.items);
}
END_TEST

START_TEST(foreign_files_are_refused)
{
    problem_t problem;
    ck_assert_ptr_null(component_add_file("/bin/sh", &problem));
    ck_assert_contains(problem.text, "not a Rollcall component");
    rollcall_descriptor_t future = {.abi_version = 99};
    ck_assert(
        !component_read_descriptor((span_t){.data = (uint8_t *) &future, .size = sizeof future},
                                   "f.so", &(rollcall_descriptor_t){0}, &problem));
    ck_assert_contains(problem.text, "ABI version 99");
}
END_TEST

static const struct {
    const char *line, *value; /* NULL if the line is refused */
    bool is_verbatim;
} lines[] = {{"a=b", "b", true},
             {"a \t= b c # why", "b c", false},
             {"a = \"b # c\" # why", "b # c", false},
             {"a = 'b'", "b", false},
             {"a=x#y", "x#y", true},
             {"a = b=c", "b=c", true},
             {"a =", "", true},
             {.line = "a b"},
             {.line = "= b"},
             {.line = "a b = c"}};

START_TEST(parameter_lines_are_forgiving)
{
    char *line = xstrdup(lines[_i].line);
    assignment_t found = {0};
    ck_assert(assignment_parse(line, &found, &(problem_t){0}) == (lines[_i].value != NULL));
    ck_assert_pstr_eq(found.name, lines[_i].value ? "a" : NULL);
    ck_assert_pstr_eq(found.value, lines[_i].value);
    ck_assert(found.is_verbatim == lines[_i].is_verbatim);
    free(line);
}
END_TEST

void add_mca_tests(TCase *tests)
{
    tcase_add_test(tests, the_strongest_source_wins);
    tcase_add_loop_test(tests, bad_settings_are_explained, 0, COUNT_OF(bad_settings));
    tcase_add_test(tests, other_settings_reach_the_ranks);
    tcase_add_loop_test(tests, selection_loads_nothing, 0, COUNT_OF(selections));
    tcase_add_loop_test(tests, a_schedulers_component_needs_its_variables_or_its_name, 0,
                        COUNT_OF(launchers));
    tcase_add_test(tests, foreign_files_are_refused);
    tcase_add_loop_test(tests, parameter_lines_are_forgiving, 0, COUNT_OF(lines));
}
