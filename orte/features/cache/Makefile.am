core_sources += %D%/cache.c %D%/cache.h %D%/items.c %D%/items.h %D%/store.c %D%/store.h
platform_sources += %D%/daemon.c %D%/filesystem.h
head_sources += %D%/head.c %D%/reader.c %D%/reader.h %D%/reading.c %D%/reading.h
command_sources += %D%/command.c

if WITH_FUSE
plugin_PROGRAMS += rollcall_fuse.so
rollcall_fuse_so_SOURCES = %D%/filesystem.c %D%/filesystem.h
rollcall_fuse_so_LDFLAGS = $(plugin_flags)
rollcall_fuse_so_LDADD = $(FUSE_LIBS)
endif
