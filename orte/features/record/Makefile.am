core_sources += %D%/daemon.c %D%/record.c %D%/record.h
head_sources += %D%/accounts.c %D%/accounts.h %D%/document.c %D%/document.h %D%/file.c %D%/file.h %D%/head.c
command_sources += %D%/command.c
