/* What the host can tell of a rank's death: where its core is, or that memory had run out. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* How many processes the kernel has killed for memory. */
typedef struct {
    uint64_t in_cgroup, on_host;
} oom_kills_t;

oom_kills_t oom_kills_count(void);

/* The kernel's counts do not say whom it killed, and all of a daemon's jobs share them. So each
 * kill explains one death at most, and only a death that follows within seconds. */
typedef struct {
    oom_kills_t spent;   /* those up to here explain no more deaths */
    oom_kills_t sampled; /* are spent at the next sample */
    double sampled_at;
} oom_ledger_t;

enum { OOM_SAMPLE_SECONDS = 2 };

/* To be called at least that often while ranks run. A call that comes sooner does nothing. */
void oom_sample(oom_ledger_t *ledger, oom_kills_t count(void), double now);
/* For a SIGKILL that was not ours, in a job that started when the counts were `before`. Returns
 * words to follow "was killed by SIGKILL", or NULL. */
const char *oom_claim(oom_ledger_t *ledger, oom_kills_t before, oom_kills_t now);

/* Whether it is one of those that report a fault, such as SIGSEGV. */
bool signal_is_fault(int number);

/* For a process that has dumped core: words to follow "was killed by SIGSEGV". It searches the
 * rank's folder, so it may block. Caller frees. */
char *core_locate(pid_t pid, const char *wdir);

/* Whether a signal has killed the process, even if it cannot be reaped yet. */
bool death_is_under_way(pid_t pid);
