platform_sources += %D%/daemon.c
