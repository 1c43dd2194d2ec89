#include "orte/tools/cli/hydra.h"

#include "opal/mca/params.h"
#include "opal/util/text.h"
#include "orte/rmaps/rmaps.h"
#include "orte/runtime/foreign.h"

static bool has_hydra_form(const job_spec_t *spec)
{
    for (size_t i = 0; i < spec->segment_count; i++)
        if (rmaps_has_hydra_form(&spec->segments[i]))
            return true;
    return false;
}

/* Several lists are refused by Hydra, and to us each is its segment's. */
static void spread_hosts(command_t *command)
{
    job_spec_t *spec = &command->submission.spec;
    segment_t *holder = NULL;
    size_t holders = 0;
    for (size_t i = 0; i < spec->segment_count; i++) {
        holder = spec->segments[i].hosts.count > 0 ? &spec->segments[i] : holder;
        holders += spec->segments[i].hosts.count > 0;
    }
    if (holders != 1 || !command->lists_hosts_for_all || command->dvm)
        return;
    if (!holder->hosts_from_file && command->files.count > 0)
        return;
    if (command->files.count == 0)
        hosts_add_all(&command->files, &holder->hosts);
    hosts_clear(&holder->hosts);
}

void hydra_spread_options(command_t *command)
{
    job_spec_t *spec = &command->submission.spec;
    segment_t *first = spec->segments, *end = first + spec->segment_count;
    for (segment_t *segment = first; segment < end; segment++)
        segment->gpus_per_rank =
            segment->gpus_per_rank ? segment->gpus_per_rank : command->gpus_for_all;
    if (spec->segment_count == 1 || !(spec->wraps || has_hydra_form(spec)))
        return;
    spread_hosts(command);
    for (const segment_t *segment = first + 1; segment < end; segment++) {
        if (segment->hosts.count > 0)
            continue;
        first->per_host = first->per_host ? first->per_host : segment->per_host;
        first->no_local |= segment->no_local;
        default_text(&first->bind_to, segment->bind_to);
        if (segment->map_by && !strcasestr(segment->map_by, "gpu"))
            default_text(&first->map_by, segment->map_by);
    }
}

static bool is_shown_by_variables(const command_t *command)
{
    bool uses_hydra_file =
        getenv("HYDRA_HOST_FILE") && !*command->plan.params.ras_default_hostfile &&
        command->submission.spec.segments->hosts.count == 0 && !command->plan.pool.scheduler;
    return uses_hydra_file ||
           foreign_is_set_for_hydra(command->submission.options.scheduler != NULL);
}

static void give_default_slots(pool_t *pool, bool bare_is_one)
{
    const host_entry_t *bare = &pool->bare;
    for (size_t i = 0; i < pool->hosts.count; i++) {
        host_entry_t *entry = pool->hosts.items[i];
        if (entry->slots > 0)
            continue;
        entry->slot_level = bare->slot_level;
        entry->slots = bare->slots;
        if (bare->slots > 0)
            replace_text(&entry->origin, "ras_default_slots");
        else if (bare_is_one && entry->origin && !bare->slot_level)
            entry->slots = 1;
    }
}

/* To Intel's launcher, a bare host has a slot for each core. */
void hydra_settle_habits(command_t *command)
{
    job_spec_t *spec = &command->submission.spec;
    bool speaks_hydra = spec->wraps || is_shown_by_variables(command) ||
                        (has_hydra_form(spec) && !command->speaks_intel);
    bool has_intels_file =
        command->speaks_intel && getenv("I_MPI_HYDRA_HOST_FILE") && !command->lists_hosts_for_all;
    spec->wraps = speaks_hydra || command->speaks_intel;
    give_default_slots(&command->plan.pool, speaks_hydra && !has_intels_file);
}
