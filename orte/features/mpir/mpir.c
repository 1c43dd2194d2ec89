#include "orte/features/mpir/mpir.h"

FEATURE(mpir, .for_daemons = true)

static void code_pids(codec_t *codec, message_t *message)
{
    host_pids_t *pids = message_payload(codec, message, sizeof *pids);
    CODE_ARRAY(codec, pids->items, pids->count, code_u32);
}

static void code_table(codec_t *codec, message_t *message)
{
    debugged_processes_t *table = message_payload(codec, message, sizeof *table);
    code_strv(codec, &table->host_names);
    code_strv(codec, &table->program_paths);
    CODE_ARRAY(codec, table->pids, table->size, code_u32);
    code_series(codec, &table->host, (uint32_t) table->size, table->host_names.count);
    code_series(codec, &table->program, (uint32_t) table->size, table->program_paths.count);
}

MPIR_MESSAGES(DEFINE_MESSAGE)
