head_sources += %D%/head.c
