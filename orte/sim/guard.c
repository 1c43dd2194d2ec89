#include "orte/sim/guard.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <fnmatch.h>
#include <signal.h>
#include <sys/prctl.h>

#include "opal/sys/elf_file.h"
#include "opal/sys/library.h"
#include "opal/util/text.h"
#include "orte/sim/heap.h"

static const struct {
    const char *pattern, *deed;
} forbidden[] = {
    {"*@(sleep|select|poll|pause|yield|alarm|wait)*", "sleeps"},
    {"@(*time|times|timespec_get|timer_*|?(_)?(_)clock*|gettimeofday|getrusage)?(64)",
     "reads a clock"},
    {"@(?(s)rand?(om)|[dlms]rand48|getrandom|getentropy|arc4random*|strtok|*env|get?(p)pid|gettid|"
     "gethostname|sched_getcpu)",
     "depends on state outside its collective"},
    {"@(socket*|connect|?(f)open?(at)?(64)|read|__read_chk|shm*|mmap?(64)|syscall|fork|system|"
     "popen|pthread_*|thrd_*|tss_*|dlopen|dlsym|?(_)exit)",
     "acts on the system"},
};

static struct {
    const void *module;
    crash_t *crash;
} guarded;

void guard_load(const component_t *component)
{
    dlopen(component->path, RTLD_NOW | RTLD_LOCAL);
}

static const char *deed_of(const char *import)
{
    for (size_t i = 0; i < COUNT_OF(forbidden); i++)
        if (fnmatch(forbidden[i].pattern, import, FNM_EXTMATCH) == 0)
            return forbidden[i].deed;
    return NULL;
}

static bool is_forbidden(const char *import)
{
    return deed_of(import) != NULL;
}

/* Counting lines needs variables and files. */
static bool is_built_for_coverage(const component_t *component)
{
#ifdef ROLLCALL_COVERAGE
    return !component->is_named_by_file;
#else
    return false;
#endif
}

char *guard_inspect(const component_t *component)
{
    const char *import = is_built_for_coverage(component)
                             ? NULL
                             : library_find_import(component->module, is_forbidden);
    if (import)
        return xasprintf("the component calls %s, so it %s; it must act only on its messages, and "
                         "through coll->host",
                         import, deed_of(import));
    return library_has_thread_locals(component->module)
               ? xstrdup("the component has a thread-local variable; all its state belongs in "
                         "coll->state")
               : NULL;
}

static void on_crash(int number, siginfo_t *about, void *context)
{
    crash_t *crash = guarded.crash;
    void *frames[64];
    int count = backtrace(frames, COUNT_OF(frames));
    *crash = (crash_t){.signal = number};
    for (int i = 0; i < count && !crash->function; i++)
        crash->function = library_file_address(guarded.module, frames[i]);
    if (number == SIGSEGV && about->si_code == SEGV_ACCERR) {
        crash->variable = library_file_address(guarded.module, about->si_addr);
        crash->misuse = heap_explain_fault(about->si_addr);
    }
    raise(number);
}

static void catch_crashes(void)
{
    static const int signals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP, SIGVTALRM};
    static char stack[1 << 17];    /* as its own may have overflowed */
    backtrace(&(void *){NULL}, 1); /* which loads a library the first time */
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_flags = 0, .ss_size = sizeof stack}, NULL);
    const struct sigaction action = {.sa_sigaction = on_crash,
                                     .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESETHAND};
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        sigaction(signals[i], &action, NULL);
}

/* The processor's cycle counter is a clock that needs no import. The sanitizers read it themselves.
 */
static void allow_cycle_counter(bool is_allowed)
{
#ifndef ROLLCALL_INSTRUMENTED
    prctl(PR_SET_TSC, is_allowed ? PR_TSC_ENABLE : PR_TSC_SIGSEGV);
#endif
}

void guard_engage(const component_t *component, grpcomm_choice_t *choice, crash_t *crash)
{
    guarded.module = component->module;
    guarded.crash = crash;
    choice->allgather.allocate = choice->xcast.allocate = heap_allocate_state;
    choice->allgather.release = choice->xcast.release = heap_release_state;
    heap_take_over(guarded.module);
    catch_crashes();
    library_protect_variables(guarded.module, !is_built_for_coverage(component));
    allow_cycle_counter(false);
}

void guard_disengage(void)
{
    allow_cycle_counter(true);
    library_protect_variables(guarded.module, false);
}

char *crash_describe(const crash_t *crash, const component_t *component)
{
    char *function = crash->function ? elf_symbol_at(component->path, crash->function) : NULL;
    char *variable = crash->variable ? elf_symbol_at(component->path, crash->variable) : NULL;
    draft_t draft;
    FILE *out = draft_open(&draft);
    if (crash->signal == SIGVTALRM)
        fputs("ran on without returning: an endless loop?", out);
    else if (crash->variable)
        fprintf(out,
                "wrote to a global or static variable, %s; all its state belongs in coll->state.",
                variable ? variable : "of unknown name");
    else if (crash->misuse)
        fprintf(out, "%s%s", crash->misuse, strchr(crash->misuse, '?') ? "" : ".");
    else
        fprintf(out, "crashed with %s.", signal_name(crash->signal));
    if (function)
        fprintf(out, " It was in its function %.*s.", (int) strcspn(function, "."), function);
    else if (crash->function)
        fprintf(out, " It was at %#zx of its file, which has no symbols.",
                (size_t) crash->function);
    else
        fputs(" That was in the base, on its last call or after it had returned: did it pass or "
              "overwrite a set?",
              out);
    free(function);
    free(variable);
    return draft_close(&draft);
}
