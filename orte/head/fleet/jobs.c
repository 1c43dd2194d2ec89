#include "orte/head/fleet/jobs.h"

#include "opal/util/containers.h"
#include "opal/util/numbers.h"
#include "opal/util/text.h"
#include "orte/iof/iof.h"

typedef struct {
    bool is_busy;
    uint32_t credit_owed;
} job_host_t;

typedef struct {
    running_job_t fixed; /* first, so that it leads back here */
    overlay_t *overlay;
    job_stage_t stage;
    job_host_t *hosts; /* by daemon */
    size_t busy_hosts, unstarted_hosts;
    bool *has_ended, *is_dead, *output_has_ended; /* by rank */
    uint32_t dead_count;
    bool lacks_ulfm;
    uint32_t *killed;
    size_t killed_count;
    UT_hash_handle hh;
} entry_t;

struct jobs {
    overlay_t *overlay;
    entry_t *table;
    uint32_t last_id;
};

static entry_t *entry_of(const running_job_t *job)
{
    return (entry_t *) job;
}

jobs_t *jobs_create(overlay_t *overlay)
{
    return xmemdup(&(jobs_t){.overlay = overlay}, sizeof(jobs_t));
}

void jobs_destroy(jobs_t *jobs)
{
    free(jobs);
}

running_job_t *jobs_add(jobs_t *jobs, const running_job_t *job)
{
    job_t *description = job->description;
    const roster_t *roster = &description->roster;
    entry_t *entry = NEW(entry_t);
    *entry = (entry_t){*job,
                       jobs->overlay,
                       job->spawner.proc.job ? JOB_SPAWNING : JOB_RUNNING,
                       NEW_ARRAY(job_host_t, overlay_fleet(jobs->overlay)->size),
                       roster->host_count,
                       roster->host_count,
                       .has_ended = NEW_ARRAY(bool, description->map.size),
                       .is_dead = NEW_ARRAY(bool, description->map.size),
                       .output_has_ended = NEW_ARRAY(bool, description->map.size)};
    for (size_t i = 0; i < roster->host_count; i++)
        entry->hosts[roster->hosts[i]].is_busy = true;
    description->id = ++jobs->last_id;
    HASH_ADD_KEYPTR(hh, jobs->table, &description->id, sizeof description->id, entry);
    return &entry->fixed;
}

void jobs_remove(jobs_t *jobs, running_job_t *job)
{
    entry_t *entry = entry_of(job);
    HASH_DEL(jobs->table, entry);
    job_destroy(job->description);
    free(entry->hosts);
    free(entry->has_ended);
    free(entry->is_dead);
    free(entry->output_has_ended);
    free(entry->killed);
    free(entry);
}

running_job_t *jobs_find(const jobs_t *jobs, uint32_t id)
{
    entry_t *entry;
    HASH_FIND(hh, jobs->table, &id, sizeof id, entry);
    return entry ? &entry->fixed : NULL;
}

bool jobs_have_launched(const jobs_t *jobs)
{
    return jobs->last_id > 0;
}

running_job_t *jobs_next(const jobs_t *jobs, const owner_t *owner, const running_job_t *previous)
{
    entry_t *entry = previous ? entry_of(previous)->hh.next : jobs->table;
    while (entry && owner && entry->fixed.owner != owner)
        entry = entry->hh.next;
    return entry ? &entry->fixed : NULL;
}

void job_tell(const running_job_t *job, uint32_t daemon, message_t order)
{
    order.job = job->description->id;
    overlay_send(entry_of(job)->overlay, daemon, &order);
}

job_stage_t job_stage(const running_job_t *job)
{
    return entry_of(job)->stage;
}

void job_note_host_started(running_job_t *job)
{
    entry_t *entry = entry_of(job);
    if (--entry->unstarted_hosts > 0 || entry->stage != JOB_SPAWNING)
        return;
    entry->stage = JOB_RUNNING;
    overlay_reply(entry->overlay, job->spawner.requester,
                  &(reply_t){REPLY_OK, .spawned = job->description->id,
                             .spawned_size = job->description->map.size});
}

void job_refuse(running_job_t *job)
{
    entry_of(job)->stage = JOB_REFUSED;
    job_tell(job, DAEMON_ALL, (message_t){MSG_END, .ending.manner = END_WITH_KILL});
}

bool job_is_busy_on(const running_job_t *job, uint32_t daemon)
{
    return entry_of(job)->hosts[daemon].is_busy;
}

size_t job_note_host_done(running_job_t *job, uint32_t daemon)
{
    entry_t *entry = entry_of(job);
    entry->busy_hosts -= entry->hosts[daemon].is_busy;
    entry->hosts[daemon].is_busy = false;
    return entry->busy_hosts;
}

bool job_rank_has_ended(const running_job_t *job, uint32_t rank)
{
    return entry_of(job)->has_ended[rank];
}

void job_note_rank_ended(running_job_t *job, uint32_t rank)
{
    if (rank < job->description->map.size)
        entry_of(job)->has_ended[rank] = true;
}

void job_note_output_ended(running_job_t *job, uint32_t rank)
{
    if (rank < job->description->map.size)
        entry_of(job)->output_has_ended[rank] = true;
}

char *job_describe_cut_output(const running_job_t *job, uint32_t daemon)
{
    const roster_t *roster = &job->description->roster;
    uint32_t *cut = NULL;
    size_t count = 0;
    for (uint32_t i = 0; i < roster_count(roster, daemon); i++) {
        uint32_t rank = roster_ranks(roster, daemon)[i];
        if (entry_of(job)->has_ended[rank] && !entry_of(job)->output_has_ended[rank])
            *APPEND(cut, count) = rank;
    }
    char *text = count ? job_describe_ranks(job, cut, count) : NULL;
    free(cut);
    return text;
}

void job_note_lack_of_ulfm(running_job_t *job)
{
    entry_of(job)->lacks_ulfm = true;
}

bool job_can_outlive_ranks(const running_job_t *job)
{
    return job->description->options.outlives_ranks && !entry_of(job)->lacks_ulfm;
}

uint32_t *job_note_deaths(running_job_t *job, const failure_t *failure, size_t *count)
{
    entry_t *entry = entry_of(job);
    const job_t *description = job->description;
    bool is_of_host = failure_is_of_host(failure);
    const uint32_t *ranks =
        is_of_host ? roster_ranks(&description->roster, failure->host) : &failure->rank;
    uint32_t *dead = NULL;
    *count = 0;
    for (uint32_t i = 0; i < (is_of_host ? roster_count(&description->roster, failure->host) : 1);
         i++) {
        if (ranks[i] < description->map.size && !entry->is_dead[ranks[i]] &&
            !(is_of_host && entry->has_ended[ranks[i]])) {
            entry->is_dead[ranks[i]] = true;
            *APPEND(dead, *count) = ranks[i];
        }
    }
    entry->dead_count += (uint32_t) *count;
    if (is_of_host)
        job_excuse_host(job, failure->host);
    else if (*count > 0)
        job_tell(job, DAEMON_ALL, (message_t){MSG_DEATHS, .ranks = {dead, *count}});
    return dead;
}

void job_excuse_host(const running_job_t *job, uint32_t daemon)
{
    const roster_t *roster = &job->description->roster;
    if (job_can_outlive_ranks(job) && roster_count(roster, daemon) > 0)
        job_tell(job, DAEMON_ALL,
                 (message_t){MSG_DEATHS, .ranks = {(uint32_t *) roster_ranks(roster, daemon),
                                                   roster_count(roster, daemon)}});
}

bool job_rank_is_dead(const running_job_t *job, uint32_t rank)
{
    return entry_of(job)->is_dead[rank];
}

uint32_t job_count_survivors(const running_job_t *job)
{
    return job->description->map.size - entry_of(job)->dead_count;
}

void job_return_credit(running_job_t *job, uint32_t daemon, size_t cost)
{
    job_host_t *host = &entry_of(job)->hosts[daemon];
    host->credit_owed += (uint32_t) cost;
    if (host->is_busy &&
        host->credit_owed >= output_window(job->description->roster.host_count) / 4) {
        job_tell(job, daemon, (message_t){MSG_CREDIT, .bytes = host->credit_owed});
        host->credit_owed = 0;
    }
}

void job_note_killed(running_job_t *job, uint32_t rank)
{
    entry_t *entry = entry_of(job);
    if (rank < job->description->map.size)
        *APPEND(entry->killed, entry->killed_count) = rank;
}

char *job_describe_killed(running_job_t *job)
{
    entry_t *entry = entry_of(job);
    size_t count = numbers_sort_unique(entry->killed, entry->killed_count);
    return count ? job_describe_ranks(job, entry->killed, count) : NULL;
}

char *job_describe_ranks(const running_job_t *job, const uint32_t *ranks, size_t count)
{
    uint32_t *daemons = NEW_ARRAY(uint32_t, count);
    for (size_t i = 0; i < count; i++)
        daemons[i] = job->description->map.host[ranks[i]];
    char *numbers = numbers_compress(ranks, count);
    char *hosts = fleet_describe(overlay_fleet(entry_of(job)->overlay), daemons, count);
    char *text = job->number == 1 ? xasprintf("rank%s %s on %s", plural(count), numbers, hosts)
                                  : xasprintf("rank%s %s of spawned job %u on %s", plural(count),
                                              numbers, job->number, hosts);
    free(hosts);
    free(numbers);
    free(daemons);
    return text;
}

const char *job_host_name(const running_job_t *job, uint32_t rank)
{
    return fleet_name(overlay_fleet(entry_of(job)->overlay), job->description->map.host[rank]);
}
