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

typedef struct {
    const char *name;
    void (*add)(TCase *tests);
} suite_part_t;

/* `parts` ends with zeroes. Returns the exit status. */
int run_suite(const char *name, const suite_part_t *parts);

void add_util_tests(TCase *tests);
void add_mca_tests(TCase *tests);
void add_blocks_tests(TCase *tests);
void add_grpcomm_tests(TCase *tests);
void add_fold_tests(TCase *tests);
void add_hosts_tests(TCase *tests);
void add_rmaps_tests(TCase *tests);
void add_pmi_tests(TCase *tests);
void add_archive_tests(TCase *tests);
void add_dataplane_tests(TCase *tests);
void add_proto_tests(TCase *tests);
void add_isolation_tests(TCase *tests);
void add_stacks_tests(TCase *tests);

/* These run on the simulated platform. */
void add_overlay_tests(TCase *tests);
void add_daemon_tests(TCase *tests);
void add_head_tests(TCase *tests);
void add_blame_tests(TCase *tests);
void add_errmgr_tests(TCase *tests);
