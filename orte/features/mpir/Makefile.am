core_sources += %D%/daemon.c %D%/mpir.c %D%/mpir.h
head_sources += %D%/head.c
command_sources += %D%/command.c
