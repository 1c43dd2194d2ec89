core_sources += %D%/daemon.c %D%/stacks.c %D%/stacks.h
platform_sources += %D%/unwind.c %D%/unwind.h
head_sources += %D%/groups.c %D%/groups.h %D%/head.c %D%/time_limit.c %D%/time_limit.h \
	%D%/waited_for.c %D%/waited_for.h
command_sources += %D%/command.c
