/* What the host can tell of a rank's death: where its core is, or that memory had run out. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

/* How many processes the kernel has killed for memory. */
typedef struct {
    uint64_t in_cgroup, on_host;
} oom_kills_t;

oom_kills_t oom_kills_count(void);

typedef struct {
    pid_t pid;
    int wait_status;
    const char *wdir;
    uint64_t core_limit;
    oom_kills_t kills_before; /* counted when the job's ranks had started */
} death_t;

/* Words to follow "was killed by SIGSEGV", or NULL. Caller frees. */
char *death_explain(const death_t *death);
