# The programs find everything relative to themselves, so the layout under the prefix is fixed.
plugindir = $(exec_prefix)/lib/rollcall
pkgconfigdir = $(exec_prefix)/lib/pkgconfig
templatedir = $(exec_prefix)/share/rollcall/template
publicdir = $(prefix)/include/rollcall

AM_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir) -I$(srcdir)/opal/include -I$(srcdir)/orte/include \
	-DROLLCALL_PREFIX='"$(exec_prefix)"' -DROLLCALL_PLUGIN_FOLDER='"lib/rollcall"' \
	-DROLLCALL_PMIX_VERSION='"$(PMIX_VERSION)"' \
	$(PMIX_CFLAGS) $(UCX_CFLAGS) $(HWLOC_CFLAGS) $(EVENT_CFLAGS) $(SODIUM_CFLAGS) $(JANSSON_CFLAGS)
# Callbacks have the parameters of their type, whether or not they need them all.
AM_CFLAGS = -std=c11 -pthread -fPIC -fno-semantic-interposition -Wall -Wextra -Wshadow \
	-Wmissing-prototypes -Wno-unused-parameter $(CHECKING_FLAGS)

plugin_PROGRAMS =
public_HEADERS =
pkgconfig_DATA = config/rollcall.pc
EXTRA_DIST = autogen.pl

include opal/Makefile.am
include orte/Makefile.am
include test/Makefile.am

install-exec-hook:
	cd "$(DESTDIR)$(bindir)" && rm -f mpiexec && $(LN_S) mpirun mpiexec

uninstall-hook:
	rm -f "$(DESTDIR)$(bindir)/mpiexec"
