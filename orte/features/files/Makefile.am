core_sources += %D%/files.c %D%/files.h
platform_sources += %D%/daemon.c
head_sources += %D%/head.c
command_sources += %D%/command.c
