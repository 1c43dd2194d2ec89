core_sources += %D%/daemon.c %D%/torch.c %D%/torch.h
head_sources += %D%/head.c
command_sources += %D%/command.c
