#include "orte/head/report/status.h"

#include "opal/util/hostlist.h"
#include "opal/util/text.h"
#include "orte/head/report/spread.h"
#include "orte/hooks/hooks.h"

enum { MOST_RANKS_LISTED = 32 };

const char *rank_state_name(const findings_t *findings, rank_state_t state)
{
    static const char *const names[] = {[RANK_UNKNOWN] = "no answer",
                                        [RANK_STARTED] = "not joined",
                                        [RANK_JOINED] = "joined",
                                        [RANK_FINALIZED] = "finalized",
                                        [RANK_ENDED] = "ended"};
    return state == RANK_STARTED && !findings->awaits_joining ? "started" : names[state];
}

const char *activity_name(activity_t activity)
{
    static const char *const names[] = {[ACTIVITY_SLEEPING] = "sleeping",
                                        [ACTIVITY_RUNNING] = "running",
                                        [ACTIVITY_STOPPED] = "stopped",
                                        [ACTIVITY_DISK_WAIT] = "in disk wait"};
    return names[activity];
}

static void print_rank(FILE *out, const findings_t *findings, const rank_report_t *rank)
{
    const usage_t *usage = &rank->usage;
    fprintf(out, "  rank %u on %s", rank->proc.rank, job_host_name(findings->job, rank->proc.rank));
    if (rank->pid)
        fprintf(out, ", pid %u", rank->pid);
    fprintf(out, ": %s",
            rank->state == RANK_ENDED ? describe_wait_status(rank->wait_status)
                                      : rank_state_name(findings, rank->state));
    if (usage->activity)
        fprintf(out, ", %s, %u%% CPU, %s", activity_name(usage->activity), usage->cpu_percent,
                amount_of(QUANTITY_KILOBYTES, (double) usage->rss_kb).text);
    fputc('\n', out);
}

static void print_activity(FILE *out, const findings_t *findings, activity_t activity)
{
    idset_t ranks = {0};
    for (uint32_t rank = 0; rank < findings->size; rank++)
        if (findings->ranks[rank].usage.activity == activity)
            idset_add(&ranks, rank);
    if (ranks.count > 0)
        fprintf(out, "  %zu %s: %s\n", ranks.count, activity_name(activity),
                job_describe_ranks(findings->job, ranks).text);
}

static void print_spread(FILE *out, const findings_t *findings, quantity_t quantity)
{
    sample_t *samples = NULL;
    size_t count = 0;
    for (uint32_t rank = 0; rank < findings->size; rank++) {
        const usage_t *usage = &findings->ranks[rank].usage;
        if (usage->activity)
            *APPEND(samples, count) = (sample_t){
                quantity == QUANTITY_KILOBYTES ? (double) usage->rss_kb : usage->cpu_percent, rank};
    }
    char *text = count > 0 ? spread_describe(findings->job, quantity, samples, count) : NULL;
    if (text)
        fprintf(out, "  %s: %s\n", quantity == QUANTITY_KILOBYTES ? "memory" : "CPU", text);
    free(text);
    free(samples);
}

static void print_ranks_in_short(FILE *out, const findings_t *findings)
{
    for (rank_state_t state = 0; state < RANK_STATES; state++)
        if (findings_count(findings, state) > 0)
            fprintf(out, "  %s: %s\n",
                    job_describe_ranks(findings->job, findings_list(findings, state)).text,
                    rank_state_name(findings, state));
    for (activity_t activity = ACTIVITIES - 1; activity > ACTIVITY_UNKNOWN; activity--)
        print_activity(out, findings, activity);
    print_spread(out, findings, QUANTITY_CPU_PERCENT);
    print_spread(out, findings, QUANTITY_KILOBYTES);
}

/* True if some ranks, but not all, are in MPI_Finalize. The fences are then not listed, as they
 * would blame ranks that are still working. */
static bool print_finalizing(FILE *out, const findings_t *findings)
{
    idset_t ranks = {0};
    for (uint32_t rank = 0; rank < findings->size; rank++)
        if (findings->ranks[rank].is_finalizing)
            idset_add(&ranks, rank);
    size_t count = ranks.count;
    phrase_t who = job_describe_ranks(findings->job, ranks);
    bool is_news = count > 0 && count < findings->size;
    if (is_news)
        fprintf(
            out,
            "  %s %s run ahead into MPI_Finalize; `rollcall stacks` shows where the others are\n",
            who.text, count == 1 ? "has" : "have");
    return is_news;
}

static void print_ranks(FILE *out, const head_parts_t *head, const roll_t *roll,
                        const running_job_t *job, bool lists_all)
{
    findings_t findings = roll_examine(roll, job);
    if (lists_all || findings.size <= MOST_RANKS_LISTED)
        for (uint32_t rank = 0; rank < findings.size; rank++)
            print_rank(out, &findings, &findings.ranks[rank]);
    else
        print_ranks_in_short(out, &findings);
    for (size_t i = print_finalizing(out, &findings) ? findings.wait_count : 0;
         i < findings.wait_count; i++)
        fprintf(out, "  %s: waiting for %s\n", findings.waits[i].purpose,
                wait_describe(roll, &findings.waits[i]).text);
    names_print_waiting(head->names, job->description->id, out);
    findings_clear(&findings);
}

static void print_title(FILE *out, const head_parts_t *head, const owner_t *owner, uint32_t number,
                        const program_t *program)
{
    const char *name = owner->submission->name;
    fprintf(out, "job %u of mpirun %u on %s%s%s, %.0f s: %s, ", number, owner->submission->pid,
            fleet_name(head->fleet, DAEMON_HEAD), name ? ", named " : "", name ? name : "",
            owner_age(head, owner), program->argv.items[0]);
}

static void print_stuck(FILE *out, const report_t *report, const owner_t *owner,
                        const running_job_t *job)
{
    stuck_paths_t stuck = roll_list_stuck(&report->roll, owner, job);
    for (size_t i = 0; i < stuck.count; i++) {
        const char *verb = stuck.items[i].daemons.count == 1 ? "is" : "are";
        fprintf(out, "  %s %s stuck on %s\n",
                fleet_phrase(report->head->fleet, stuck.items[i].daemons).text, verb,
                stuck.items[i].path);
    }
    free(stuck.items);
}

static void print_job(FILE *out, const report_t *report, const running_job_t *job)
{
    const job_t *description = job->description;
    idset_t hosts = idset_of(description->roster.hosts, description->roster.host_count);
    print_title(out, report->head, job->owner, job->number, &description->programs[0]);
    fprintf(out, "%u rank%s on %s\n", description->map.size, plural(description->map.size),
            fleet_phrase(report->head->fleet, hosts).text);
    print_stuck(out, report, job->owner, job);
    if (report->inquiry.kind == INQUIRY_RANKS)
        print_ranks(out, report->head, &report->roll, job, report->inquiry.lists_all);
    RUN_HOOK(report->features, report_hooks_t, print, job, out);
}

static void print_queued(FILE *out, const report_t *report, const queued_job_t *queued)
{
    const head_parts_t *head = report->head;
    phrase_t hosts = inventory_describe_coming(head->inventory);
    print_title(out, head, queued->owner, queued->owner->jobs_launched + 1,
                &queued->spec.segments[0].program);
    fprintf(out, "waiting for %s%s\n",
            *hosts.text           ? "a daemon to start on "
            : queued->awaits_host ? "a daemon to join"
            : queued->delay > 0   ? "the pause before its restart to end"
            : file_calls_stuck_path(queued->owner->file_calls) ? "a file"
            : jobs_next(head->jobs, NULL, NULL)                ? "free slots"
                                                               : "its hosts to be prepared",
            hosts.text);
    print_stuck(out, report, queued->owner, NULL);
}

static void print_dvm(FILE *out, const head_parts_t *head)
{
    fprintf(out, "standing daemons \"%s\"", head->plan->dvm_name);
    for (int lost = 0; lost < 2; lost++) {
        strv_t names = inventory_list_hosts(head->inventory, lost);
        char *hosts = hostlist_compress(&names);
        if (names.count > 0)
            fprintf(out, "%s %s", lost ? "; lost" : " on", hosts);
        free(hosts);
        strv_clear(&names);
    }
    fputc('\n', out);
}

static void print_slots(FILE *out, const head_parts_t *head)
{
    slots_t all = {0};
    strv_t with_room = {0};
    size_t running = 0, waiting = 0;
    for (uint32_t daemon = 0; daemon < head->fleet->size; daemon++) {
        slots_t slots = inventory_count_slots(head->inventory, daemon);
        all = (slots_t){all.total + slots.total, all.free + slots.free};
        if (slots.free > 0)
            strv_add(&with_room, fleet_name(head->fleet, daemon));
    }
    FOR_EACH_RUNNING (job, head->jobs, NULL)
        running++;
    for (const queued_job_t *queued = NULL; (queued = queue_next(head->queue, NULL, queued));)
        waiting++;
    char *hosts = hostlist_compress(&with_room);
    fprintf(out, "%u of %u slots free%s%s; %zu job%s running, %zu queued\n", all.free, all.total,
            *hosts ? ", on " : "", hosts, running, plural(running), waiting);
    free(hosts);
    strv_clear(&with_room);
}

char *status_as_text(const report_t *report)
{
    const head_parts_t *head = report->head;
    const inquiry_t *inquiry = &report->inquiry;
    draft_t draft;
    FILE *out = draft_open(&draft);
    if (head->plan->dvm_name && inquiry->session == 0 && inquiry->kind != INQUIRY_FEATURES)
        print_dvm(out, head);
    if (inquiry->kind == INQUIRY_SLOTS)
        print_slots(out, head);
    FOR_EACH_RUNNING (job, head->jobs, NULL)
        if (inquiry_is_about(inquiry, job->owner))
            print_job(out, report, job);
    for (const queued_job_t *queued = NULL; (queued = queue_next(head->queue, NULL, queued));)
        if (inquiry_is_about(inquiry, queued->owner))
            print_queued(out, report, queued);
    return draft_close(&draft);
}
