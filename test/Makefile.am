# `make check` runs the unit tests. The system tests need an installation: see test/run.
tested_sources = $(runtime) $(head_sources) $(command_sources) $(slurm_allocation)
AM_CPPFLAGS += $(CHECK_CFLAGS) -DBUILD_FOLDER='"$(abs_builddir)"' -DHAVE_UCX=$(HAVE_UCX)

# The head and the daemon, with stand-ins for the platform.
simulated_sources = $(opal_sources) $(core_sources) $(head_sources) orte/sim/agenda.c \
	test/simulation/cable.c test/simulation/cable.h test/simulation/clock.c test/simulation/clock.h \
	test/simulation/agents.c test/simulation/host.c test/simulation/mpirun.c test/simulation/network.c \
	test/simulation/pmi_server.c test/simulation/ranks.c test/simulation/ranks.h test/simulation/tasks.c \
	test/simulation/transport.c test/simulation/world.c test/simulation/world.h

check_PROGRAMS = test/simulate
TESTS = $(check_PROGRAMS)
test_simulate_SOURCES = $(simulated_sources) \
	test/simulation/main.c test/simulation/promises.c test/simulation/promises.h \
	test/simulation/scenario.c test/simulation/scenario.h
test_simulate_LDADD = $(runtime_libs)

if HAVE_CHECK
check_PROGRAMS += test/unit-tests test/core-tests
test_core_tests_SOURCES = $(simulated_sources) \
	test/unit/blame.c test/unit/core.c test/unit/daemon.c test/unit/errmgr.c test/unit/head.c test/unit/overlay.c \
	test/unit/suites.c test/unit/suites.h
test_core_tests_LDADD = $(runtime_libs) $(CHECK_LIBS)
test_unit_tests_SOURCES = $(tested_sources) $(sim_sources) \
	test/unit/archive.c test/unit/blocks.c test/unit/dataplane.c test/unit/grpcomm.c test/unit/hosts.c \
	test/unit/fold.c \
	test/unit/isolation.c test/unit/main.c test/unit/mca.c test/unit/pmi.c test/unit/proto.c test/unit/rmaps.c \
	test/unit/samples.c test/unit/samples.h test/unit/suites.c test/unit/suites.h test/unit/util.c \
	test/unit/stacks.c orte/libraries/waits.c
test_unit_tests_LDADD = $(runtime_libs) -lm $(CHECK_LIBS)
endif

if FUZZERS
noinst_PROGRAMS = test/fuzzer
test_fuzzer_SOURCES = $(tested_sources) \
	test/fuzz/decoders.c test/fuzz/main.c test/fuzz/parsers.c test/fuzz/targets.h test/unit/samples.c
test_fuzzer_LDADD = $(runtime_libs)
test_fuzzer_LDFLAGS = -fsanitize=fuzzer
endif

EXTRA_DIST += test/components test/conda.sh test/coverage test/data test/fuzz/corpus test/fuzz/run test/layers test/leaks.supp test/threads.supp \
	test/lint test/old-glibc test/packages test/programs test/rdma test/run test/stalls test/system
