/* Launches arrive in the order of their ids, so `last_launched` tells a job that is yet to come
 * from one that has been dropped, with no record of dropped jobs. While the daemon runs, a job is
 * dropped only when it is done here and the head has forgotten it, or the table is closed. A job
 * that was not told to end is also kept while a fence needs it. `drop` calls the `dropping` handler
 * first, so the job's fences and requests fail while the job can still be found. */
#include "orte/daemon/job_table.h"

#include "opal/util/containers.h"

typedef struct {
    uint32_t id;
    local_job_t *job;
    /* MSG_END sets DOOMED and MSG_FORGET sets FORGOTTEN. Either message can come first. */
    enum { WANTED = 0, DOOMED = 1, FORGOTTEN = 2, UNWANTED = DOOMED | FORGOTTEN } flags;
    bool *is_dead; /* by rank; NULL until a rank dies */
    UT_hash_handle hh;
} entry_t;

struct job_table {
    local_job_needs_t needs;
    const job_table_handlers_t *handlers;
    void *context;
    entry_t *entries;
    uint32_t last_launched;
    bool is_closed;
};

static entry_t *find(const job_table_t *table, uint32_t id)
{
    entry_t *entry;
    HASH_FIND(hh, table->entries, &id, sizeof id, entry);
    return entry;
}

local_job_t *job_table_find(const job_table_t *table, uint32_t id)
{
    const entry_t *entry = find(table, id);
    return entry ? entry->job : NULL;
}

local_job_t *job_table_next(const job_table_t *table, const local_job_t *previous)
{
    const entry_t *entry =
        previous ? find(table, local_job_description(previous)->id)->hh.next : table->entries;
    return entry ? entry->job : NULL;
}

bool job_table_is_yet_to_come(const job_table_t *table, uint32_t id)
{
    return id > table->last_launched;
}

bool job_table_is_doomed(const job_table_t *table, uint32_t id)
{
    const entry_t *entry = find(table, id);
    return entry ? entry->flags & DOOMED : !job_table_is_yet_to_come(table, id);
}

static void on_launch(void *context, message_t *message)
{
    job_table_t *table = context;
    job_t *description = message->launch.job;
    if (table->is_closed || !job_table_is_yet_to_come(table, description->id))
        return;
    message->launch.job = NULL;
    uint32_t count = roster_count(&description->roster, overlay_self(table->needs.overlay));
    local_facts_t facts = {count > 0 && platform_is_crowded_by(table->needs.platform, count)};
    entry_t *entry = NEW(entry_t);
    entry->id = table->last_launched = description->id;
    entry->job = local_job_create(&table->needs, description, facts);
    HASH_ADD(hh, table->entries, id, sizeof entry->id, entry);
    pmi_learn_job(table->needs.pmi, description);
    local_job_start(entry->job);
}

static void on_end(void *table, message_t *message)
{
    entry_t *entry = find(table, message->job);
    if (!entry)
        return;
    entry->flags |= DOOMED;
    local_job_end(entry->job, message->ending);
}

static void on_forget(void *context, message_t *message)
{
    const job_table_t *table = context;
    entry_t *entry = find(table, message->job);
    if (entry)
        entry->flags |= FORGOTTEN;
    watch_trigger(table->needs.done);
}

static const dispatcher_t *find_dispatcher(void *table, uint32_t id)
{
    const entry_t *entry = find(table, id);
    return entry ? local_job_dispatcher(entry->job) : NULL;
}

job_table_t *job_table_create(const local_job_needs_t *needs, const job_table_handlers_t *handlers,
                              void *context)
{
    static const handler_t messages[] = {
        {MSG_LAUNCH, on_launch}, {MSG_END, on_end}, {MSG_FORGET, on_forget}, {0}};
    job_table_t *table = xmemdup(
        &(job_table_t){.needs = *needs, .handlers = handlers, .context = context}, sizeof *table);
    overlay_listen(needs->overlay, messages, table);
    overlay_route_by_job(needs->overlay, TO_LOCAL_JOB, find_dispatcher, table);
    return table;
}

void job_table_note_deaths(job_table_t *table, uint32_t id, const uint32_t *ranks, size_t count)
{
    entry_t *entry = find(table, id);
    uint32_t size = entry ? local_job_description(entry->job)->map.size : 0;
    if (entry && !entry->is_dead)
        entry->is_dead = NEW_ARRAY(bool, size);
    for (size_t i = 0; i < count; i++)
        if (ranks[i] < size)
            entry->is_dead[ranks[i]] = true;
}

bool job_table_is_dead(const job_table_t *table, proc_t proc)
{
    const entry_t *entry = find(table, proc.job);
    return entry && entry->is_dead && entry->is_dead[proc.rank];
}

bool job_table_has_live_rank(const job_table_t *table, const job_t *job, uint32_t daemon)
{
    for (uint32_t i = 0; i < roster_count(&job->roster, daemon); i++)
        if (!job_table_is_dead(table, (proc_t){job->id, roster_ranks(&job->roster, daemon)[i]}))
            return true;
    return false;
}

void job_table_close(job_table_t *table, ending_t ending)
{
    table->is_closed = true;
    for (entry_t *entry = table->entries; entry; entry = entry->hh.next) {
        entry->flags = UNWANTED;
        local_job_end(entry->job, ending);
    }
}

static void drop(job_table_t *table, entry_t *entry)
{
    entry->flags = UNWANTED;
    table->handlers->dropping(table->context, entry->id);
    pmi_forget_job(table->needs.pmi, entry->id);
    HASH_DEL(table->entries, entry);
    local_job_destroy(entry->job);
    free(entry->is_dead);
    free(entry);
}

void job_table_tidy(job_table_t *table)
{
    entry_t *entry, *next;
    HASH_ITER (hh, table->entries, entry, next)
        if (local_job_is_done(entry->job) &&
            (entry->flags == UNWANTED ||
             (entry->flags == FORGOTTEN && !table->handlers->is_in_use(table->context, entry->id))))
            drop(table, entry);
}

void job_table_destroy(job_table_t *table)
{
    entry_t *entry, *next;
    HASH_ITER (hh, table->entries, entry, next)
        drop(table, entry);
    free(table);
}
