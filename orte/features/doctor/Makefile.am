core_sources += %D%/doctor.c %D%/doctor.h
platform_sources += %D%/checks.c %D%/checks.h %D%/libraries.c %D%/libraries.h %D%/daemon.c
head_sources += %D%/head.c
