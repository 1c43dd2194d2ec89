core_sources += %D%/bench.c %D%/bench.h %D%/daemon.c %D%/echo.c %D%/echo.h
head_sources += %D%/head.c
