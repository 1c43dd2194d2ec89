# What knows nothing of jobs.
opal_sources = \
	opal/mca/components.c \
	opal/mca/components.h \
	opal/mca/params.c \
	opal/mca/params.h \
	opal/sys/blocking.c \
	opal/sys/blocking.h \
	opal/util/bounds.h \
	opal/sys/children.c \
	opal/sys/children.h \
	opal/util/codec.c \
	opal/util/codec.h \
	opal/util/containers.h \
	opal/sys/elf_file.c \
	opal/sys/elf_file.h \
	opal/sys/files.c \
	opal/sys/files.h \
	opal/util/hostlist.c \
	opal/util/hostlist.h \
	opal/util/idset.c \
	opal/util/idset.h \
	opal/sys/library.c \
	opal/sys/library.h \
	opal/sys/on_demand.c \
	opal/sys/on_demand.h \
	opal/util/log.c \
	opal/util/log.h \
	opal/util/loop.c \
	opal/util/loop.h \
	opal/util/machine.h \
	opal/util/mem.c \
	opal/util/mem.h \
	opal/util/problem.c \
	opal/util/problem.h \
	opal/util/strv.c \
	opal/util/strv.h \
	opal/util/text.c \
	opal/util/text.h \
	opal/util/wire.c \
	opal/util/wire.h

public_HEADERS += opal/include/rollcall/mca.h
