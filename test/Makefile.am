# `make check` runs the unit tests. The system tests need an installation: see test/run.
tested_sources = $(runtime) $(head_sources) $(slurm_allocation)
AM_CPPFLAGS += $(CHECK_CFLAGS) -DBUILD_FOLDER='"$(abs_builddir)"' -DHAVE_UCX=$(HAVE_UCX)

if HAVE_CHECK
check_PROGRAMS = test/unit-tests
TESTS = test/unit-tests
test_unit_tests_SOURCES = $(tested_sources) $(sim_sources) \
	test/unit/blocks.c test/unit/dataplane.c test/unit/grpcomm.c test/unit/hosts.c \
	test/unit/main.c test/unit/mca.c test/unit/pmi.c test/unit/rmaps.c test/unit/suites.h \
	test/unit/util.c
test_unit_tests_LDADD = $(runtime_libs) $(CHECK_LIBS)
endif

if FUZZERS
noinst_PROGRAMS = test/fuzzer
test_fuzzer_SOURCES = $(tested_sources) \
	test/fuzz/decoders.c test/fuzz/main.c test/fuzz/parsers.c test/fuzz/targets.h
test_fuzzer_LDADD = $(runtime_libs)
test_fuzzer_LDFLAGS = -fsanitize=fuzzer
endif

EXTRA_DIST += test/components test/coverage test/data test/fuzz/corpus test/fuzz/run test/layers test/leaks.supp \
	test/lint test/programs test/run test/system
