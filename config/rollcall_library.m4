dnl ROLLCALL_LIBRARY(VARIABLE, NAME, PKG-CONFIG MODULES, DEBIAN PACKAGE, [IF MISSING])
dnl
dnl Sets VARIABLE_CFLAGS and VARIABLE_LIBS, and adds the option --with-NAME=PREFIX. A library under a
dnl prefix is found there at run time too.
AC_DEFUN([ROLLCALL_LIBRARY], [
  AC_ARG_WITH([$2], [AS_HELP_STRING([--with-$2=PREFIX], [use the $2 installed under PREFIX])])
  rollcall_saved_path=$PKG_CONFIG_PATH
  rollcall_prefix=
  AS_CASE([$with_$2], [yes | no | ""], [], [
    rollcall_prefix=$with_$2
    rollcall_path=
    for rollcall_folder in "$rollcall_prefix"/lib*/pkgconfig "$rollcall_prefix"/lib/*/pkgconfig; do
      AS_IF([test -f "$rollcall_folder/m4_car(m4_unquote(m4_split([$3]))).pc"], [rollcall_path=$rollcall_folder])
    done
    AS_IF([test -z "$rollcall_path"],
      [AC_MSG_ERROR([--with-$2: there is no m4_car(m4_unquote(m4_split([$3]))).pc under $rollcall_prefix])])
    PKG_CONFIG_PATH=$rollcall_path:$PKG_CONFIG_PATH
    export PKG_CONFIG_PATH])
  have_$2=no
  AS_IF([test "$with_$2" != no], [PKG_CHECK_MODULES([$1], [$3], [have_$2=yes], [:])])
  AS_IF([test "$have_$2" = no],
    [m4_default([$5], [AC_MSG_ERROR([$3 is missing; install the package $4, or pass --with-$2=PREFIX])])])
  test -n "$$1_VERSION" || $1_VERSION=`$PKG_CONFIG --modversion m4_car(m4_unquote(m4_split([$3]))) 2>/dev/null`
  AS_IF([test -n "$rollcall_prefix"], [$1_LIBS="$$1_LIBS -Wl,-rpath,${rollcall_path%/pkgconfig}"])
  dnl Other people's headers are not held to our warnings.
  $1_CFLAGS=`echo " $$1_CFLAGS" | sed 's| -I/usr/include | |g; s| -I/| -isystem /|g'`
  PKG_CONFIG_PATH=$rollcall_saved_path
])
