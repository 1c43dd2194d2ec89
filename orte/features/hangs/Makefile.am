core_sources += %D%/hangs.c %D%/hangs.h
platform_sources += %D%/daemon.c
head_sources += %D%/culprits.c %D%/culprits.h %D%/head.c
command_sources += %D%/command.c
