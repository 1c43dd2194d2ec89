core_sources += %D%/attach.c %D%/attach.h
platform_sources += %D%/daemon.c
head_sources += %D%/head.c
