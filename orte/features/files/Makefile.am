core_sources += %D%/files.c %D%/files.h
platform_sources += %D%/copies.c %D%/copies.h %D%/daemon.c
head_sources += %D%/head.c %D%/reading.c %D%/reading.h
command_sources += %D%/command.c
