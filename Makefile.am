# The programs find everything relative to themselves, so the layout under the prefix is fixed.
plugindir = $(exec_prefix)/lib/rollcall
pkgconfigdir = $(exec_prefix)/lib/pkgconfig
templatedir = $(exec_prefix)/share/rollcall/template
publicdir = $(prefix)/include/rollcall

AM_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir) -I$(srcdir)/opal/include -I$(srcdir)/orte/include \
	-DROLLCALL_PREFIX='"$(exec_prefix)"' -DROLLCALL_PLUGIN_FOLDER='"lib/rollcall"' \
	-DROLLCALL_PMIX_VERSION='"$(PMIX_VERSION)"' \
	$(PMIX_CFLAGS) $(UCX_CFLAGS) $(HWLOC_CFLAGS) $(EVENT_CFLAGS) $(SODIUM_CFLAGS) $(JANSSON_CFLAGS) $(LZ4_CFLAGS) \
	$(LIBDW_CFLAGS) $(FUSE_CFLAGS)
# Callbacks have the parameters of their type, whether or not they need them all.
AM_CFLAGS = -std=c11 -pthread -fPIC -fno-semantic-interposition -Wall -Wextra -Wshadow \
	-Wmissing-prototypes -Wno-unused-parameter $(CHECKING_FLAGS)

plugin_PROGRAMS =
public_HEADERS =
pkgconfig_DATA = config/rollcall.pc
dist_man_MANS = docs/man/mpirun.1 docs/man/rollcall.1 docs/man/rollcalld.1
moduledir = $(datadir)/modulefiles
module_DATA = config/modulefiles/rollcall
completiondir = $(datadir)/bash-completion/completions
EXTRA_DIST = CHANGELOG.md README README.md autogen.pl contrib docs

include opal/Makefile.am
include orte/Makefile.am
include test/Makefile.am

mpirun_aliases = mpiexec oshrun

install-exec-hook:
	cd "$(DESTDIR)$(bindir)" && for name in $(mpirun_aliases); do \
	  rm -f $$name && $(LN_S) mpirun $$name || exit; done

install-data-hook:
	cd "$(DESTDIR)$(mandir)/man1" && for name in $(mpirun_aliases); do \
	  rm -f $$name.1 && $(LN_S) mpirun.1 $$name.1 || exit; done
	$(MKDIR_P) "$(DESTDIR)$(completiondir)" "$(DESTDIR)$(docdir)"
	for name in rollcall rollcalld mpirun $(mpirun_aliases); do \
	  $(INSTALL_DATA) $(srcdir)/contrib/completion.bash "$(DESTDIR)$(completiondir)/$$name" || exit; done
	$(INSTALL_DATA) $(srcdir)/docs/*.md $(srcdir)/docs/*.svg "$(DESTDIR)$(docdir)"

uninstall-hook:
	for name in $(mpirun_aliases); do rm -f "$(DESTDIR)$(bindir)/$$name" "$(DESTDIR)$(mandir)/man1/$$name.1"; done
	cd "$(DESTDIR)$(completiondir)" && rm -f rollcall rollcalld mpirun $(mpirun_aliases)
	rm -f "$(DESTDIR)$(docdir)"/*.md "$(DESTDIR)$(docdir)"/*.svg

dist-hook:
	rm -f "$(distdir)/contrib/docker/secret"
