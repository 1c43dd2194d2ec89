#include "orte/features/mpir/mpir.h"

FEATURE(mpir, .for_daemons = true)

static void code_pids(codec_t *codec, message_t *message)
{
    host_pids_t *pids = message_payload(codec, message, sizeof *pids);
    CODE_ARRAY(codec, pids->items, pids->count, code_u32);
}

static void code_process(codec_t *codec, debugged_process_t *process)
{
    code_text(codec, &process->host);
    code_text(codec, &process->program);
    code_u32(codec, &process->pid);
}

static void code_table(codec_t *codec, message_t *message)
{
    debugged_processes_t *table = message_payload(codec, message, sizeof *table);
    CODE_ARRAY(codec, table->items, table->count, code_process);
}

MPIR_MESSAGES(DEFINE_MESSAGE)
