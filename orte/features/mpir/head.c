/* Collects the pids of an mpirun's own job. */
#include "orte/features/mpir/mpir.h"
#include "orte/head/parts.h"
#include "orte/hooks/hooks.h"

#include "opal/sys/files.h"

typedef struct {
    const jobs_t *jobs;
    uint32_t *pids;   /* by rank; NULL until a host has reported */
    bool *is_awaited; /* by daemon */
    size_t awaited_count;
} process_table_t;

/* A debugger does not know the rank's folder. */
static void send_table(const process_table_t *table, const running_job_t *job)
{
    const job_t *description = job->description;
    strv_t paths = {0};
    for (const program_t *program = description->programs;
         program < description->programs + description->program_count; program++) {
        const char *name = program->argv.items[0];
        strv_take(&paths, strchr(name, '/') ? absolute_path(program->wdir, name) : xstrdup(name));
    }
    debugged_process_t *processes = NEW_ARRAY(debugged_process_t, description->map.size);
    for (uint32_t rank = 0; paths.count > 0 && rank < description->map.size; rank++)
        processes[rank] =
            (debugged_process_t){.host = job_host_name(job, rank),
                                 .program = paths.items[description->map.program[rank]],
                                 .pid = table->pids[rank]};
    connection_send(job->owner->connection, &(message_t){.type = MSG_PROCESS_TABLE,
                                                         .payload = &(debugged_processes_t){
                                                             processes, description->map.size}});
    free(processes);
    strv_clear(&paths);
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
    uint32_t highest = 0;
    for (size_t i = 0; i < roster->host_count; i++)
        highest = MAX(highest, roster->hosts[i]);
    table->pids = NEW_ARRAY(uint32_t, job->description->map.size);
    table->is_awaited = NEW_ARRAY(bool, highest + 1);
    for (size_t i = 0; i < roster->host_count; i++)
        table->awaited_count += table->is_awaited[roster->hosts[i]] =
            job_is_busy_on(job, roster->hosts[i]);
}

static void on_pids(void *context, message_t *report)
{
    process_table_t *table = context;
    const running_job_t *job = jobs_find(table->jobs, report->job);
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
    process_table_t *table = xmemdup(&(process_table_t){.jobs = head->jobs}, sizeof *table);
    dispatcher_add(owner->reports, messages, table);
    return table;
}

static void forget_pids(void *state)
{
    process_table_t *table = state;
    free(table->pids);
    free(table->is_awaited);
    *table = (process_table_t){.jobs = table->jobs};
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
