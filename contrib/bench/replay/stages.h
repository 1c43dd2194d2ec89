/* How a rank tells the benchmark how far it has got, and waits for the others. */
#pragma once
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <time.h>

static inline void report(const char *event)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    printf("%s %lld.%09ld\n", event, (long long) now.tv_sec, now.tv_nsec);
    fflush(stdout);
}

/* The benchmark holds the lock until every rank has left MPI_Init. Otherwise the first ranks'
 * reading would take the cores from the last ranks' MPI_Init. */
static inline void wait_at_gate(const char *path)
{
    int fd = open(path, O_RDONLY);
    if (fd < 0 || flock(fd, LOCK_SH) != 0)
        err(1, "%s", path);
}
