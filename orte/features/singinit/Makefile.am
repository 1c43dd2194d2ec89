core_sources += %D%/singinit.c %D%/singinit.h
command_sources += %D%/ancestors.c %D%/ancestors.h %D%/command.c

plugin_PROGRAMS += rollcall-singleton
rollcall_singleton_SOURCES = %D%/relay.c orte/libraries/segments.c opal/sys/blocking.c \
	opal/sys/files.c opal/util/idset.c opal/util/log.c opal/util/loop.c opal/util/mem.c \
	opal/util/problem.c opal/util/strv.c opal/util/text.c
rollcall_singleton_LDADD = $(EVENT_LIBS) -ldl
