/* The names and types are fixed by the MPI Forum's document on MPIR, version 1.1. Debuggers read
 * the layout of an entry from the debug information, so mpirun must not be stripped. */
#include "orte/features/mpir/mpir.h"
#include "orte/hooks/hooks.h"

#include "opal/util/text.h"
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

/* Neighbours share their texts, which saves a debugger many reads. */
static char *keep(strv_t *texts, char *previous, const char *text)
{
    if (previous && same_text(previous, text))
        return previous;
    strv_add(texts, text);
    return texts->items[texts->count - 1];
}

/* Fills in the table, and stops in a debugger that is waiting for it. */
static void on_table(void *context, message_t *message)
{
    const front_t *front = context;
    const debugged_process_t *processes = ((debugged_processes_t *) message->payload)->items;
    size_t count = ((debugged_processes_t *) message->payload)->count;
    static strv_t texts;
    MPIR_proctable_size = 0;
    strv_clear(&texts);
    free(MPIR_proctable);
    MPIR_proctable = NEW_ARRAY(MPIR_PROCDESC, count);
    MPIR_PROCDESC entry = {0};
    for (size_t i = 0; i < count; i++)
        MPIR_proctable[i] = entry = (MPIR_PROCDESC){
            .host_name = keep(&texts, entry.host_name, processes[i].host),
            .executable_name = keep(&texts, entry.executable_name, processes[i].program),
            .pid = (int) processes[i].pid};
    MPIR_proctable_size = (int) count;
    MPIR_debug_state = MPIR_DEBUG_SPAWNED;
    if (MPIR_being_debugged)
        MPIR_Breakpoint();
    if (features_find(&front->submission->features, &mpir_feature))
        link_send(front->link, &(message_t){.type = MSG_PASS_SIGNAL, .signal = SIGCONT});
}

static const handler_t from_head[] = {{MSG_PROCESS_TABLE, on_table}, {0}};

COMMAND_HOOKS(mpir, .prepare = prepare, .from_head = from_head)
