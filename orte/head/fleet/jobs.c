/* The head's table of running jobs. Ids only rise, so a late message about a removed job cannot
 * reach another job: find_reports finds nothing, and the overlay drops the message. A host goes
 * from busy to done once, and a rank is counted as dead once, because a flag guards each count. So
 * a repeated report of either changes neither count. */
#include "orte/head/fleet/jobs.h"

#include "opal/util/containers.h"
#include "opal/util/idset.h"
#include "opal/util/text.h"
#include "orte/iof/iof.h"

typedef struct {
    bool is_busy;
    uint32_t credit_owed;
} job_host_t;

typedef struct {
    running_job_t fixed; /* first, so that entry_of can cast its address */
    overlay_t *overlay;
    job_stage_t stage;
    job_host_t *hosts; /* by daemon */
    size_t busy_hosts, unstarted_hosts;
    bool *has_ended, *is_dead, *output_has_ended; /* by rank */
    uint32_t dead_count;
    bool lacks_ulfm;
    idset_t killed;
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

static const dispatcher_t *find_reports(void *jobs, uint32_t id)
{
    const running_job_t *job = jobs_find(jobs, id);
    return job ? job->owner->reports : NULL;
}

jobs_t *jobs_create(overlay_t *overlay)
{
    jobs_t *jobs = xmemdup(&(jobs_t){.overlay = overlay}, sizeof *jobs);
    overlay_route_by_job(overlay, TO_SESSION, find_reports, jobs);
    return jobs;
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
    *entry = (entry_t){.fixed = *job,
                       .overlay = jobs->overlay,
                       .stage = job->spawner.proc.job ? JOB_SPAWNING : JOB_RUNNING,
                       .hosts = NEW_ARRAY(job_host_t, overlay_fleet(jobs->overlay)->size),
                       .busy_hosts = roster->host_count,
                       .unstarted_hosts = roster->host_count,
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
    idset_clear(&entry->killed);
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

void job_tell(const running_job_t *job, uint32_t daemon, message_t message)
{
    message.job = job->description->id;
    overlay_send(entry_of(job)->overlay, daemon, &message);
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
                  &(reply_t){.status = REPLY_OK,
                             .spawned = job->description->id,
                             .spawned_size = job->description->map.size});
}

void job_refuse(running_job_t *job)
{
    entry_of(job)->stage = JOB_REFUSED;
    job_tell(job, DAEMON_ALL, (message_t){.type = MSG_END, .ending.manner = END_WITH_KILL});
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

idset_t job_list_cut_output(const running_job_t *job, uint32_t daemon)
{
    const roster_t *roster = &job->description->roster;
    idset_t cut = {0};
    for (uint32_t i = 0; i < roster_count(roster, daemon); i++) {
        uint32_t rank = roster_ranks(roster, daemon)[i];
        if (entry_of(job)->has_ended[rank] && !entry_of(job)->output_has_ended[rank])
            idset_add(&cut, rank);
    }
    return cut;
}

void job_note_lack_of_ulfm(running_job_t *job)
{
    entry_of(job)->lacks_ulfm = true;
}

bool job_can_outlive_ranks(const running_job_t *job)
{
    return job->description->options.outlives_ranks && !entry_of(job)->lacks_ulfm;
}

idset_t job_note_deaths(running_job_t *job, const failure_t *failure)
{
    entry_t *entry = entry_of(job);
    const job_t *description = job->description;
    bool is_of_host = failure_is_of_host(failure);
    const uint32_t *ranks =
        is_of_host ? roster_ranks(&description->roster, failure->host) : &failure->rank;
    idset_t dead = {0};
    for (uint32_t i = 0; i < (is_of_host ? roster_count(&description->roster, failure->host) : 1);
         i++) {
        if (ranks[i] < description->map.size && !entry->is_dead[ranks[i]] &&
            !(is_of_host && entry->has_ended[ranks[i]])) {
            entry->is_dead[ranks[i]] = true;
            idset_add(&dead, ranks[i]);
        }
    }
    entry->dead_count += (uint32_t) dead.count;
    if (is_of_host)
        job_excuse_host(job, failure->host);
    else if (dead.count > 0)
        job_tell(job, DAEMON_ALL,
                 (message_t){.type = MSG_DEATHS, .ranks = {dead.items, dead.count}});
    return dead;
}

void job_excuse_host(const running_job_t *job, uint32_t daemon)
{
    const roster_t *roster = &job->description->roster;
    if (job_can_outlive_ranks(job) && roster_count(roster, daemon) > 0)
        job_tell(job, DAEMON_ALL,
                 (message_t){.type = MSG_DEATHS,
                             .ranks = {(uint32_t *) roster_ranks(roster, daemon),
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
        job_tell(job, daemon, (message_t){.type = MSG_CREDIT, .bytes = host->credit_owed});
        host->credit_owed = 0;
    }
}

void job_note_killed(running_job_t *job, uint32_t rank)
{
    entry_t *entry = entry_of(job);
    if (rank < job->description->map.size)
        idset_add(&entry->killed, rank);
}

idset_t job_take_killed(running_job_t *job)
{
    return idset_take(&entry_of(job)->killed);
}

phrase_t job_describe_ranks(const running_job_t *job, idset_t ranks)
{
    idset_t daemons = {0};
    idset_sort(&ranks);
    for (size_t i = 0; i < ranks.count; i++)
        idset_add(&daemons, job->description->map.host[ranks.items[i]]);
    phrase_t which =
        job->number == 1 ? (phrase_t){""} : phrase_of(" of spawned job %u", job->number);
    char *numbers = ids_compress(ranks.items, ranks.count);
    phrase_t phrase = phrase_of("rank%s %s%s on %s", plural(ranks.count), numbers, which.text,
                                fleet_phrase(overlay_fleet(entry_of(job)->overlay), daemons).text);
    free(numbers);
    idset_clear(&ranks);
    return phrase;
}

const char *job_host_name(const running_job_t *job, uint32_t rank)
{
    return fleet_name(overlay_fleet(entry_of(job)->overlay), job->description->map.host[rank]);
}
