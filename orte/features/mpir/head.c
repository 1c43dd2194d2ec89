/* Collects the pids of an mpirun's own job. */
#include "orte/features/mpir/mpir.h"
#include "orte/head/parts.h"
#include "orte/hooks/hooks.h"

#include "opal/sys/files.h"

typedef struct {
    const head_parts_t *head;
    uint32_t *pids;   /* by rank; NULL until a host has reported */
    bool *is_awaited; /* by daemon */
    size_t awaited_count;
} process_table_t;

/* A debugger does not know the rank's folder. */
static strv_t list_program_paths(const job_t *job)
{
    strv_t paths = {0};
    for (const program_t *program = job->programs; program < job->programs + job->program_count;
         program++) {
        const char *name = program->argv.items[0];
        strv_take(&paths, strchr(name, '/') ? absolute_path(program->wdir, name) : xstrdup(name));
    }
    return paths;
}

static void send_table(const process_table_t *table, const running_job_t *job)
{
    const fleet_t *fleet = table->head->fleet;
    const map_t *map = &job->description->map;
    debugged_processes_t processes = {.program_paths = list_program_paths(job->description),
                                      .size = map->size,
                                      .host = map->host,
                                      .program = map->program,
                                      .pids = table->pids};
    for (uint32_t daemon = 0; daemon < fleet->size; daemon++)
        strv_add(&processes.host_names, fleet_name(fleet, daemon));
    connection_send(job->owner->connection,
                    &(message_t){.type = MSG_PROCESS_TABLE, .payload = &processes});
    strv_clear(&processes.host_names);
    strv_clear(&processes.program_paths);
}

/* A host that is done may never have reported any. */
static void await_no_longer(void *state, const running_job_t *job, uint32_t daemon)
{
    process_table_t *table = state;
    if (job->number != 1 || !table->pids || !table->is_awaited[daemon])
        return;
    table->is_awaited[daemon] = false;
    if (--table->awaited_count == 0)
        send_table(table, job);
}

static void begin(process_table_t *table, const running_job_t *job)
{
    const roster_t *roster = &job->description->roster;
    table->pids = NEW_ARRAY(uint32_t, job->description->map.size);
    table->is_awaited = NEW_ARRAY(bool, table->head->fleet->size);
    for (size_t i = 0; i < roster->host_count; i++)
        table->awaited_count += table->is_awaited[roster->hosts[i]] =
            job_is_busy_on(job, roster->hosts[i]);
}

static void on_pids(void *context, message_t *report)
{
    process_table_t *table = context;
    const running_job_t *job = jobs_find(table->head->jobs, report->job);
    const roster_t *roster = &job->description->roster;
    const host_pids_t *pids = report->payload;
    if (job->number != 1 || !job_is_busy_on(job, report->source))
        return;
    if (!table->pids)
        begin(table, job);
    for (uint32_t i = 0; i < MIN(pids->count, roster_count(roster, report->source)); i++)
        table->pids[roster_ranks(roster, report->source)[i]] = pids->items[i];
    await_no_longer(table, job, report->source);
}

static void *create(const head_parts_t *head, const owner_t *owner)
{
    static const handler_t messages[] = {{MSG_PIDS, on_pids}, {0}};
    process_table_t *table = xmemdup(&(process_table_t){.head = head}, sizeof *table);
    dispatcher_add(owner->reports, messages, table);
    return table;
}

static void forget_pids(void *state)
{
    process_table_t *table = state;
    free(table->pids);
    free(table->is_awaited);
    *table = (process_table_t){.head = table->head};
}

static void destroy(void *table)
{
    forget_pids(table);
    free(table);
}

HEAD_HOOKS(mpir, .session = {.create = create,
                             .destroy = destroy,
                             .host_done = await_no_longer,
                             .restart = forget_pids})
