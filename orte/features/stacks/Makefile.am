core_sources += %D%/daemon.c %D%/stacks.c %D%/stacks.h
platform_sources += %D%/unwind.c %D%/unwind.h
head_sources += %D%/head.c
command_sources += %D%/command.c
