/* Gives rmaps its view of the hosts. No count of free slots is stored: view_host works out the busy
 * slots, CPUs and GPUs from the running jobs at each placement, so nothing has to be given back
 * when a job ends. Hosts that are lost or leaving are left out of every placement. The hosts are
 * surveyed only when a job spec needs more detail than is known, and the result is kept for later
 * jobs. */
#include "orte/head/fleet/inventory.h"

#include "opal/util/bounds.h"
#include "opal/util/text.h"
#include "orte/net/network.h"
#include "orte/odls/environment.h"
#include "orte/proto/survey.h"
#include "orte/rmaps/rmaps.h"

/* Numbers are not used twice, and a vacancy costs each daemon a few dozen bytes. */
enum { MOST_LATECOMERS = 1024 };

typedef struct {
    const host_entry_t *entry; /* NULL if the host runs no ranks, as the launch host may not */
    bool is_up;                /* stays set after the host is lost */
    bool is_leaving;           /* its daemon has been told to stop */
    topology_t *topology;      /* owned by the inventory's `topologies` */
    uint32_t cores;            /* if known without the topology */
    char *switch_name;         /* as its daemon says */
    char *address;             /* of one of its control links, or NULL */
    char *why_bad;             /* why no daemon could be started, or NULL */
    uint32_t successor;        /* the latecomer that has come in its place, or 0 */
    gpus_t gpus;
} host_t;

struct inventory {
    head_plan_t *plan;
    const fleet_t *fleet;
    overlay_t *overlay;
    reducer_t *reducer;
    const jobs_t *jobs;
    host_t *hosts;        /* by daemon */
    uint32_t *fill_order; /* daemons, by position in the pool */
    uint32_t up_count;    /* without the latecomers */
    loop_t *loop;
    milestone_t all_up;
    topology_t **topologies;
    size_t topology_count;
    detail_t detail, surveying;
    bool is_survey_outdated; /* hosts have been added since it began */
    watch_t *surveyed;
    strv_t gpu_overrides; /* with which the hosts' GPUs were surveyed */
    uint32_t *reserved;   /* slots by daemon, or NULL */
};

/* A wrapped daemon on the launch host comes first, so that the head is the one to start it. */
static uint32_t *number_pool(const head_plan_t *plan, const fleet_t *fleet)
{
    uint32_t *daemons = NEW_ARRAY(uint32_t, fleet->size);
    for (uint32_t i = 0, next = 1 + plan->wraps_launch_host; i < plan->pool.hosts.count; i++) {
        const host_entry_t *host = plan->pool.hosts.items[i];
        daemons[i] = host == plan_own_host(plan, fleet)                    ? DAEMON_HEAD
                     : host == plan->pool.local && plan->wraps_launch_host ? DAEMON_HEAD + 1
                                                                           : next++;
    }
    return daemons;
}

void inventory_number_hosts(const head_plan_t *plan, const char *own_name, fleet_t *fleet)
{
    const pool_t *pool = &plan->pool;
    fleet->head_has_ranks = plan_own_host(plan, fleet) != NULL;
    fleet->vacancies =
        plan->admits_latecomers ? MIN(MOST_LATECOMERS, MAX_HOSTS - plan->joiners) : 0;
    fleet->size =
        plan->joiners + (uint32_t) pool->hosts.count + !fleet->head_has_ranks + fleet->vacancies;
    fleet->may_start_short = plan->admits_latecomers && plan->does_without_bad_hosts;
    fleet->hosts = NEW_ARRAY(fleet_host_t, fleet->size);
    uint32_t *daemons = number_pool(plan, fleet);
    for (size_t i = 0; i < pool->hosts.count; i++) {
        const host_entry_t *entry = pool->hosts.items[i];
        fleet_host_t *host = &fleet->hosts[daemons[i]];
        *host = (fleet_host_t){.name = xstrdup(entry->name), .port = entry->port};
        replace_text(&host->user, entry->user);
        replace_text(&host->gpus, entry->gpus);
        fleet->launch_daemon = entry == pool->local ? daemons[i] : fleet->launch_daemon;
    }
    default_text(&fleet->hosts[DAEMON_HEAD].name, own_name);
    free(daemons);
}

inventory_t *inventory_create(head_plan_t *plan, overlay_t *overlay, reducer_t *reducer,
                              const jobs_t *jobs)
{
    const fleet_t *fleet = overlay_fleet(overlay);
    inventory_t *inventory = NEW(inventory_t);
    *inventory = (inventory_t){.plan = plan,
                               .fleet = fleet,
                               .overlay = overlay,
                               .reducer = reducer,
                               .jobs = jobs,
                               .hosts = NEW_ARRAY(host_t, fleet->size),
                               .fill_order = number_pool(plan, fleet),
                               .loop = overlay_loop(overlay)};
    for (size_t i = 0; i < plan->pool.hosts.count; i++)
        inventory->hosts[inventory->fill_order[i]].entry = plan->pool.hosts.items[i];
    inventory->hosts[DAEMON_HEAD].cores = plan->own_cores;
    return inventory;
}

void inventory_destroy(inventory_t *inventory)
{
    for (uint32_t daemon = 0; daemon < inventory->fleet->size; daemon++) {
        gpus_clear(&inventory->hosts[daemon].gpus);
        free(inventory->hosts[daemon].switch_name);
        free(inventory->hosts[daemon].address);
        free(inventory->hosts[daemon].why_bad);
    }
    for (size_t i = 0; i < inventory->topology_count; i++)
        topology_destroy(inventory->topologies[i]);
    strv_clear(&inventory->gpu_overrides);
    free(inventory->topologies);
    free(inventory->hosts);
    free(inventory->fill_order);
    free(inventory->reserved);
    free(inventory);
}

/* A daemon with the name of a lost one takes that one's place in the pool. */
static void enlist(inventory_t *inventory, uint32_t joiner)
{
    pool_t *pool = &inventory->plan->pool;
    host_entry_t wanted = pool->bare;
    wanted.name = inventory->fleet->hosts[joiner].name;
    const host_entry_t *entry = hosts_find(&pool->hosts, wanted.name);
    if (entry)
        inventory->hosts[inventory->fill_order[entry->position]].entry = NULL;
    else
        entry = hosts_add(&pool->hosts, &wanted);
    inventory->hosts[joiner].entry = entry;
    inventory->fill_order[entry->position] = joiner;
}

bool inventory_note_up(inventory_t *inventory, uint32_t daemon, const arrival_t *arrival)
{
    if (inventory->hosts[daemon].is_up)
        return false;
    inventory->hosts[daemon].is_up = true;
    default_text(&inventory->hosts[daemon].switch_name, arrival->switch_name);
    default_text(&inventory->hosts[daemon].address, arrival->address);
    if (daemon != DAEMON_HEAD)
        default_text(&inventory->hosts[tree_parent(tree_of(inventory->fleet), daemon)].address,
                     arrival->parent_address);
    if (inventory_is_latecomer(inventory, daemon) ||
        ++inventory->up_count < fleet_launch_size(inventory->fleet))
        return false;
    inventory->all_up = (milestone_t){loop_now(inventory->loop), daemon};
    for (uint32_t joiner = 1; inventory->plan->joiners > 0 && joiner < inventory->up_count;
         joiner++)
        enlist(inventory, joiner);
    return true;
}

bool inventory_is_latecomer(const inventory_t *inventory, uint32_t daemon)
{
    return daemon >= fleet_launch_size(inventory->fleet) && !inventory->hosts[daemon].entry;
}

/* A daemon that joins while its host's name is taken has "+N" added to the name. */
static bool have_same_host_name(const fleet_t *fleet, uint32_t one, uint32_t other)
{
    const char *a = fleet_name(fleet, one), *b = fleet_name(fleet, other);
    size_t length = strcspn(a, "+");
    return length == strcspn(b, "+") && strncmp(a, b, length) == 0;
}

static void find_predecessor(inventory_t *inventory, uint32_t latecomer)
{
    for (uint32_t daemon = 1; daemon < latecomer; daemon++) {
        host_t *host = &inventory->hosts[daemon];
        if (host->entry && !host->successor && inventory_is_lost(inventory, daemon) &&
            have_same_host_name(inventory->fleet, daemon, latecomer)) {
            host->successor = latecomer;
            return;
        }
    }
}

bool inventory_enlist_latecomers(inventory_t *inventory)
{
    const fleet_t *fleet = inventory->fleet;
    bool any = false;
    for (uint32_t daemon = fleet_launch_size(fleet); daemon < fleet->size; daemon++) {
        if (inventory_is_latecomer(inventory, daemon) && inventory->hosts[daemon].is_up &&
            !inventory_is_lost(inventory, daemon)) {
            find_predecessor(inventory, daemon);
            enlist(inventory, daemon);
            any = true;
        }
    }
    if (any) {
        inventory->detail = DETAIL_NONE;
        inventory->is_survey_outdated = true;
        inventory_share_switches(inventory);
    }
    return any;
}

uint32_t inventory_successor(const inventory_t *inventory, uint32_t daemon)
{
    while (inventory->hosts[daemon].successor)
        daemon = inventory->hosts[daemon].successor;
    return daemon;
}

/* A host's name may be an alias that only ssh knows, or stand for loopback. The addresses of the
 * control links are known to work. */
const char *inventory_address_of_rank_0(const inventory_t *inventory, const job_t *job)
{
    uint32_t daemon = job->map.host[0];
    if (job->roster.host_count == 1)
        return "127.0.0.1";
    if (inventory->hosts[daemon].address)
        return inventory->hosts[daemon].address;
    return daemon == inventory->fleet->launch_daemon ? network_host_name()
                                                     : fleet_name(inventory->fleet, daemon);
}

/* A switch in the host file overrides the one that the daemon reports. Switches are numbered as
 * they first appear, and hosts whose switch is not known count as under one. */
void inventory_share_switches(const inventory_t *inventory)
{
    typedef struct {
        uint32_t number;
        UT_hash_handle hh;
    } switch_t;
    switch_t *switches = NULL, *found;
    uint32_t *numbers = NEW_ARRAY(uint32_t, inventory->fleet->size);
    for (uint32_t daemon = 0; daemon < inventory->fleet->size; daemon++) {
        const host_t *host = &inventory->hosts[daemon];
        if (!host->entry)
            continue;
        const char *name = host->entry->switch_name ? host->entry->switch_name
                           : host->switch_name      ? host->switch_name
                                                    : "";
        HASH_FIND_STR(switches, name, found);
        if (!found) {
            found = xmemdup(&(switch_t){.number = HASH_COUNT(switches)}, sizeof *found);
            HASH_ADD_KEYPTR(hh, switches, name, strlen(name), found);
        }
        numbers[daemon] = found->number;
    }
    if (HASH_COUNT(switches) > 1)
        overlay_send(
            inventory->overlay, DAEMON_ALL,
            &(message_t){.type = MSG_SWITCHES, .switches = {numbers, inventory->fleet->size}});
    HASH_DESTROY(switches, free);
    free(numbers);
}

milestone_t inventory_all_up(const inventory_t *inventory)
{
    return inventory->all_up;
}

bool inventory_is_lost(const inventory_t *inventory, uint32_t daemon)
{
    return membership_is_lost(overlay_membership(inventory->overlay), daemon) ||
           inventory_is_leaving(inventory, daemon);
}

void inventory_note_leaving(inventory_t *inventory, uint32_t daemon)
{
    inventory->hosts[daemon].is_leaving = true;
}

bool inventory_is_leaving(const inventory_t *inventory, uint32_t daemon)
{
    return inventory->hosts[daemon].is_leaving;
}

void inventory_note_bad(inventory_t *inventory, uint32_t daemon, const char *why)
{
    inventory_note_leaving(inventory, daemon);
    replace_text(&inventory->hosts[daemon].why_bad, why ? why : "");
}

const char *inventory_why_bad(const inventory_t *inventory, uint32_t daemon)
{
    return inventory->hosts[daemon].why_bad;
}

phrase_t inventory_describe_coming(const inventory_t *inventory)
{
    const fleet_t *fleet = inventory->fleet;
    idset_t late = {0};
    for (uint32_t daemon = 1; daemon < fleet->size; daemon++)
        if (!inventory->hosts[daemon].is_up && !inventory_is_lost(inventory, daemon) &&
            inventory->hosts[tree_parent(tree_of(fleet), daemon)].is_up)
            idset_add(&late, daemon);
    phrase_t hosts = fleet_phrase(fleet, late);
    return *hosts.text && inventory->plan->joiners ? phrase_of("the hosts that are to join")
                                                   : hosts;
}

strv_t inventory_list_hosts(const inventory_t *inventory, bool lost)
{
    strv_t names = {0};
    for (uint32_t daemon = 0; daemon < inventory->fleet->size; daemon++)
        if (inventory->hosts[daemon].entry && inventory_is_lost(inventory, daemon) == lost)
            strv_add(&names, fleet_name(inventory->fleet, daemon));
    return names;
}

typedef struct {
    const inventory_t *inventory;
    uint32_t asker;
    strv_t own_names; /* looked up when first needed */
} naming_t;

static const char *pool_name(void *context, const char *name)
{
    naming_t *naming = context;
    const pool_t *pool = &naming->inventory->plan->pool;
    if (naming->asker != DAEMON_HEAD && same_text(name, "localhost"))
        return fleet_name(naming->inventory->fleet, naming->asker);
    if (!pool->local || hosts_find(&pool->hosts, name))
        return name;
    if (naming->own_names.count == 0)
        naming->own_names = network_own_names();
    return network_is_own_name(&naming->own_names, name) ? pool->local->name : name;
}

void inventory_adopt_names(const inventory_t *inventory, job_spec_t *spec, uint32_t asker)
{
    naming_t naming = {.inventory = inventory, .asker = asker};
    for (size_t i = 0; i < spec->segment_count; i++)
        hosts_rename(&spec->segments[i].hosts, pool_name, &naming);
    for (size_t i = 0; i < spec->pin_count; i++)
        replace_text(&spec->pins[i].host, pool_name(&naming, spec->pins[i].host));
    strv_clear(&naming.own_names);
}

static const char *unless_lost(void *lost, const char *name)
{
    return strv_contains(lost, name) ? NULL : name;
}

void inventory_drop_lost_hosts(const inventory_t *inventory, job_spec_t *spec)
{
    strv_t lost = inventory_list_hosts(inventory, true);
    for (size_t i = 0; i < spec->segment_count && lost.count > 0; i++) {
        hosts_t *named = &spec->segments[i].hosts;
        bool any_left = false;
        for (size_t j = 0; j < named->count; j++)
            any_left |= !strv_contains(&lost, named->items[j]->name);
        if (any_left)
            hosts_rename(named, unless_lost, &lost);
    }
    strv_clear(&lost);
}

static void on_survey(void *context, void *answered)
{
    const survey_answer_t *answer = answered;
    inventory_t *inventory = context;
    size_t first = inventory->topology_count;
    for (size_t i = 0; i < answer->topology_count; i++)
        *APPEND(inventory->topologies, inventory->topology_count) =
            topology_from_xml(answer->topologies[i].xml);
    for (size_t i = 0; i < answer->host_count; i++) {
        const surveyed_host_t *surveyed = &answer->hosts[i];
        host_t *host = &inventory->hosts[surveyed->daemon];
        for (size_t j = 0; j < answer->topology_count; j++)
            if (answer->topologies[j].signature == surveyed->signature)
                host->topology = inventory->topologies[first + j];
        gpus_clear(&host->gpus);
        host->gpus = gpus_unpack(&(unpacker_t){.rest = span_of(surveyed->gpus)});
    }
    inventory->detail = inventory->is_survey_outdated ? DETAIL_NONE : inventory->surveying;
    inventory->surveying = DETAIL_NONE;
    watch_trigger(inventory->surveyed);
}

/* A survey is kept for later jobs, so standing daemons leave one job's GPU overrides out of it. */
static void begin_survey(inventory_t *inventory, detail_t detail, const job_spec_t *spec)
{
    if (detail == DETAIL_GPUS && !inventory->fleet->standing)
        inventory->gpu_overrides = rmaps_gpu_overrides(spec);
    survey_t survey = {.detail = detail,
                       .gpu_overrides = inventory->gpu_overrides,
                       .launch_host_env = env_select(&inventory->plan->env, launch_host_variables)};
    inventory->surveying = detail;
    inventory->is_survey_outdated = false;
    reducer_ask(inventory->reducer, &survey_question, &survey, 0, on_survey, inventory);
    strv_clear(&survey.launch_host_env);
}

static bool check_lost_hosts(const inventory_t *inventory, const job_spec_t *spec,
                             problem_t *problem)
{
    bool any_left = false;
    for (size_t i = 0; i < inventory->plan->pool.hosts.count; i++) {
        const char *name = inventory->plan->pool.hosts.items[i]->name;
        bool lost = inventory_is_lost(inventory, inventory->fill_order[i]);
        any_left |= !lost;
        for (size_t j = 0; lost && j < spec->segment_count; j++)
            if (hosts_find(&spec->segments[j].hosts, name))
                return fail_with(problem, STATUS_RUNTIME,
                                 "the daemon on %s has been lost; leave that host out, or start "
                                 "the daemons again",
                                 name);
    }
    return any_left || fail_with(problem, STATUS_RUNTIME,
                                 "every host's daemon has been lost; start the daemons again");
}

static bool find_detail_needed(const inventory_t *inventory, const job_spec_t *spec,
                               detail_t *detail, problem_t *problem)
{
    if (!check_lost_hosts(inventory, spec, problem) || !rmaps_detail(spec, detail, problem))
        return false;
    if (inventory->detail == DETAIL_GPUS && !inventory->fleet->standing &&
        !rmaps_check_gpu_overrides(spec, &inventory->gpu_overrides, problem))
        return false;
    for (size_t i = 0; i < inventory->plan->pool.hosts.count; i++) {
        const host_t *host = &inventory->hosts[inventory->fill_order[i]];
        if (host->entry->slots == 0 && host->cores == 0)
            *detail = MAX(*detail, DETAIL_CPUS);
        if (*detail > DETAIL_NONE && inventory->detail >= *detail &&
            !inventory_is_lost(inventory, inventory->fill_order[i]) && !host->topology)
            return fail_with(
                problem, STATUS_RUNTIME,
                "hwloc cannot read the topology of %s; give its slots, and pass --bind-to none",
                host->entry->name);
    }
    return true;
}

readiness_t inventory_prepare(inventory_t *inventory, const job_spec_t *spec, watch_t *surveyed,
                              problem_t *problem)
{
    detail_t detail = DETAIL_NONE;
    if (!find_detail_needed(inventory, spec, &detail, problem))
        return HOSTS_UNFIT;
    if (detail <= inventory->detail)
        return HOSTS_KNOWN;
    inventory->surveyed = surveyed;
    begin_survey(inventory, detail, spec);
    return HOSTS_BEING_SURVEYED;
}

void inventory_learn_slots(inventory_t *inventory, watch_t *surveyed)
{
    const job_spec_t spec = {.segments = &(segment_t){.bind_to = "none"}, .segment_count = 1};
    inventory_prepare(inventory, &spec, surveyed, &(problem_t){0});
}

bool inventory_is_surveying(const inventory_t *inventory)
{
    return inventory->surveying != DETAIL_NONE;
}

static void mark_busy(map_host_t *host, const running_job_t *job, uint32_t rank)
{
    const map_t *map = &job->description->map;
    if (job_rank_has_ended(job, rank))
        return;
    host->busy_slots++;
    if (!host->busy_cpus) {
        host->busy_cpus = hwloc_bitmap_alloc();
        host->busy_gpus = hwloc_bitmap_alloc();
    }
    hwloc_cpuset_t cpus = job->owns_cpus ? cpuset_from_text(map_cpus(map, rank)) : NULL;
    if (cpus)
        hwloc_bitmap_or(host->busy_cpus, host->busy_cpus, cpus);
    hwloc_bitmap_free(cpus);
    strv_t ids = strv_split(map_gpus(map, rank), ",");
    for (unsigned i = 0; ids.count > 0 && i < host->gpus->count; i++)
        if (strv_contains(&ids, host->gpus->items[i].id))
            hwloc_bitmap_set(host->busy_gpus, i);
    strv_clear(&ids);
}

static map_host_t view_host(const inventory_t *inventory, uint32_t daemon, rival_fn *is_rival,
                            const void *context)
{
    const host_t *host = &inventory->hosts[daemon];
    map_host_t view = {.id = daemon,
                       .entry = host->entry,
                       .topology = host->topology,
                       .gpus = &host->gpus,
                       .busy_slots =
                           inventory->reserved && !is_rival ? inventory->reserved[daemon] : 0,
                       .cores = host->cores};
    FOR_EACH_RUNNING (job, inventory->jobs, NULL) {
        const roster_t *roster = &job->description->roster;
        if (job_is_busy_on(job, daemon) && (!is_rival || is_rival(context, job)))
            for (uint32_t i = 0; i < roster_count(roster, daemon); i++)
                mark_busy(&view, job, roster_ranks(roster, daemon)[i]);
    }
    return view;
}

slots_t inventory_count_slots(const inventory_t *inventory, uint32_t daemon)
{
    if (!inventory->hosts[daemon].entry || inventory_is_lost(inventory, daemon))
        return (slots_t){0};
    map_host_t view = view_host(inventory, daemon, NULL, NULL);
    uint32_t total = rmaps_slots(&view, false);
    cpuset_free(view.busy_cpus);
    cpuset_free(view.busy_gpus);
    return (slots_t){total, total - MIN(total, view.busy_slots)};
}

void inventory_reserve(inventory_t *inventory, const map_t *map)
{
    if (!inventory->reserved)
        inventory->reserved = NEW_ARRAY(uint32_t, inventory->fleet->size);
    for (uint32_t rank = 0; rank < map->size; rank++)
        inventory->reserved[map->host[rank]]++;
}

bool inventory_has_reservations(const inventory_t *inventory)
{
    return inventory->reserved != NULL;
}

void inventory_cancel_reservations(inventory_t *inventory)
{
    free(inventory->reserved);
    inventory->reserved = NULL;
}

bool inventory_place(const inventory_t *inventory, const job_spec_t *spec, rival_fn *is_rival,
                     const void *context, placement_t *placement, problem_t *problem)
{
    size_t count = inventory->plan->pool.hosts.count;
    map_host_t *hosts = NEW_ARRAY(map_host_t, count);
    map_pool_t pool = {.hosts = hosts,
                       .count = 0,
                       .shared = inventory->fleet->standing,
                       .listing = &inventory->plan->pool.hosts};
    uint64_t slots = 0;
    for (size_t i = 0; i < count; i++) {
        if (!inventory_is_lost(inventory, inventory->fill_order[i])) {
            hosts[pool.count] = view_host(inventory, inventory->fill_order[i], is_rival, context);
            slots += rmaps_slots(&hosts[pool.count++], spec->hwthread_cpus);
        }
    }
    placement->all_slots = (uint32_t) MIN(slots, INT32_MAX);
    bool ok = rmaps_place(spec, &pool, &placement->map, problem);
    for (size_t i = 0; i < pool.count; i++) {
        cpuset_free(hosts[i].busy_cpus);
        cpuset_free(hosts[i].busy_gpus);
    }
    free(hosts);
    return ok;
}
