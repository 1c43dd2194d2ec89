AC_PREREQ([2.69])
AC_INIT([Rollcall], [0.3.0], [], [rollcall])
AC_CONFIG_SRCDIR([orte/head/head.c])
AC_CONFIG_AUX_DIR([config/aux])
AC_CONFIG_MACRO_DIRS([config])
AM_INIT_AUTOMAKE([1.16 foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_PROG_CC
AC_PROG_LN_S
PKG_PROG_PKG_CONFIG

ROLLCALL_LIBRARY([HWLOC], [hwloc], [hwloc >= 2.1], [libhwloc-dev])
ROLLCALL_LIBRARY([EVENT], [libevent], [libevent_core >= 2.1 libevent_pthreads], [libevent-dev])
ROLLCALL_LIBRARY([SODIUM], [libsodium], [libsodium], [libsodium-dev])
ROLLCALL_LIBRARY([JANSSON], [jansson], [jansson >= 2.7], [libjansson-dev])
ROLLCALL_LIBRARY([LZ4], [lz4], [liblz4 >= 1.8], [liblz4-dev])
ROLLCALL_LIBRARY([PMIX], [pmix], [pmix >= 4.2], [libpmix-dev])
ROLLCALL_LIBRARY([UCX], [ucx], [ucx >= 1.12], [libucx-dev],
  [AS_IF([test "$with_ucx" != no],
    [AC_MSG_ERROR([UCX is missing; install the package libucx-dev, or pass --with-ucx=PREFIX or --without-ucx])])])
ROLLCALL_LIBRARY([LIBDW], [libdw], [libdw >= 0.170], [libdw-dev], [:])
AM_CONDITIONAL([WITH_LIBDW], [test "$have_libdw" = yes])
ROLLCALL_LIBRARY([FUSE], [fuse], [fuse3 >= 3.3], [libfuse3-dev], [:])
AM_CONDITIONAL([WITH_FUSE], [test "$have_fuse" = yes])
ROLLCALL_LIBRARY([CHECK], [check], [check], [check],
  [:])
AC_CHECK_HEADER([uthash.h], [], [AC_MSG_ERROR([uthash.h is missing; install the package uthash-dev])])
AC_CHECK_HEADER([unistr.h], [], [AC_MSG_ERROR([unistr.h is missing; install the package libunistring-dev])])
AM_CONDITIONAL([WITH_UCX], [test "$have_ucx" = yes])
AS_IF([test "$have_ucx" = yes], [HAVE_UCX=1], [HAVE_UCX=0])
AC_SUBST([HAVE_UCX])
AM_CONDITIONAL([HAVE_CHECK], [test "$have_check" = yes])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])])
AC_ARG_ENABLE([sanitizers], [AS_HELP_STRING([--enable-sanitizers], [build with ASan and UBSan])])
AC_ARG_ENABLE([tsan], [AS_HELP_STRING([--enable-tsan], [build with ThreadSanitizer])])
AC_ARG_ENABLE([coverage], [AS_HELP_STRING([--enable-coverage], [count the lines that run])])
AC_ARG_ENABLE([fuzzers], [AS_HELP_STRING([--enable-fuzzers], [build for libFuzzer; needs CC=clang])])
CHECKING_FLAGS=
AS_IF([test "$enable_werror" = yes], [CHECKING_FLAGS="-Werror"])
AS_IF([test "$enable_sanitizers" = yes],
  [CHECKING_FLAGS="$CHECKING_FLAGS -fsanitize=address,undefined -fno-sanitize-recover=all -DROLLCALL_INSTRUMENTED"])
AS_IF([test "$enable_tsan" = yes], [CHECKING_FLAGS="$CHECKING_FLAGS -fsanitize=thread"])
AS_IF([test "$enable_coverage" = yes],
  [CHECKING_FLAGS="$CHECKING_FLAGS --coverage -DROLLCALL_INSTRUMENTED -DROLLCALL_COVERAGE"])
AS_IF([test "$enable_fuzzers" = yes], [CHECKING_FLAGS="$CHECKING_FLAGS -fsanitize=fuzzer-no-link"])
AM_CONDITIONAL([FUZZERS], [test "$enable_fuzzers" = yes])
AC_SUBST([CHECKING_FLAGS])
AC_ARG_VAR([PMIX_VERSION], [the version of the libpmix that PMIX_LIBS names, overriding pkg-config])

AC_CONFIG_FILES([Makefile config/rollcall.pc config/modulefiles/rollcall:config/modulefile.in])
AC_OUTPUT

AS_VERSION_COMPARE([$PMIX_VERSION], [4.2.4],
  [sessions="no: libpmix $PMIX_VERSION is older than 4.2.4; pass --with-pmix=PREFIX, as the README shows"],
  [sessions=yes], [sessions=yes])
AS_IF([test "$have_ucx" = yes], [ucx="yes, $UCX_VERSION"], [ucx="no: they are relayed over the control links"])
AS_IF([test "$have_libdw" = yes], [stacks=yes], [stacks="no: install the package libdw-dev"])
AS_IF([test "$have_fuse" = yes], [cache=yes], [cache="no: install the package libfuse3-dev"])
AS_IF([test "$have_check" = yes], [unit_tests=yes], [unit_tests="no: install the package check"])
AC_MSG_NOTICE([Rollcall $PACKAGE_VERSION will be installed in $prefix

  Open MPI and MPICH programs    yes, with libpmix $PMIX_VERSION
  Open MPI 5's MPI Sessions      $sessions
  Collectives over UCX           $ucx
  rollcall stacks                $stacks
  mpirun --cache                 $cache
  Unit tests                     $unit_tests
])
