/* The names and types are fixed by the MPI Forum's document on MPIR, version 1.1. Debuggers read
 * the layout of an entry from the debug information, so mpirun must not be stripped. */
#include "orte/features/mpir/mpir.h"
#include "orte/hooks/hooks.h"

#include "orte/tools/cli/options.h"

typedef struct {
    char *host_name;
    char *executable_name;
    int pid;
} MPIR_PROCDESC;

enum { MPIR_NULL, MPIR_DEBUG_SPAWNED };

MPIR_PROCDESC *MPIR_proctable;
int MPIR_proctable_size;
volatile int MPIR_being_debugged, MPIR_debug_state;
/* These two count by being there: mpirun is no rank, and lets go those that nobody attaches to. */
int MPIR_i_am_starter = 1, MPIR_partial_attach_ok = 1;

void MPIR_Breakpoint(void);

__attribute__((noinline)) void MPIR_Breakpoint(void)
{
    __asm__ volatile("" ::: "memory"); /* or the call would be optimized away */
}

static bool prepare(command_t *command, problem_t *problem)
{
    if (MPIR_being_debugged)
        features_enable(&command->submission.features, &mpir_feature);
    return true;
}

/* Takes the texts, which all entries share. That saves a debugger many reads. */
static void fill_table(debugged_processes_t *processes)
{
    static strv_t host_names, program_paths;
    MPIR_proctable_size = 0;
    free(MPIR_proctable);
    strv_clear(&host_names);
    strv_clear(&program_paths);
    host_names = processes->host_names;
    program_paths = processes->program_paths;
    processes->host_names = processes->program_paths = (strv_t){0};
    MPIR_proctable = NEW_ARRAY(MPIR_PROCDESC, processes->size);
    for (size_t rank = 0; rank < processes->size; rank++)
        MPIR_proctable[rank] =
            (MPIR_PROCDESC){.host_name = host_names.items[processes->host[rank]],
                            .executable_name = program_paths.items[processes->program[rank]],
                            .pid = (int) processes->pids[rank]};
    MPIR_proctable_size = (int) processes->size;
}

/* Stops in a debugger that is waiting for the table. */
static void on_table(void *context, message_t *message)
{
    const front_t *front = context;
    fill_table(message->payload);
    MPIR_debug_state = MPIR_DEBUG_SPAWNED;
    if (MPIR_being_debugged)
        MPIR_Breakpoint();
    if (features_find(&front->submission->features, &mpir_feature))
        link_send(front->link, &(message_t){.type = MSG_PASS_SIGNAL, .signal = SIGCONT});
}

static const handler_t from_head[] = {{MSG_PROCESS_TABLE, on_table}, {0}};

COMMAND_HOOKS(mpir, .prepare = prepare, .from_head = from_head)
