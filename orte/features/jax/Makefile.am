core_sources += %D%/daemon.c %D%/jax.c %D%/jax.h
head_sources += %D%/head.c
