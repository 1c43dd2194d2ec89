#pragma once

#include <check.h>

#include "opal/util/problem.h"
#include "opal/util/text.h"

#define ck_assert_contains(text, part)                                                             \
    ck_assert_msg(strstr(text, part), "\"%s\" lacks \"%s\"", text, part)

/* Compares, and frees `made`. */
void assert_text(char *made, const char *wanted);

/* Declares the parameters and finds the built components. `settings` is "NAME=value ...". */
void load_settings(const char *settings);

void add_util_tests(TCase *tests);
void add_mca_tests(TCase *tests);
void add_blocks_tests(TCase *tests);
void add_grpcomm_tests(TCase *tests);
void add_hosts_tests(TCase *tests);
void add_rmaps_tests(TCase *tests);
void add_pmi_tests(TCase *tests);
void add_dataplane_tests(TCase *tests);
