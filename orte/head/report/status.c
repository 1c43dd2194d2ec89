#include "orte/head/report/status.h"

#include "opal/util/hostlist.h"
#include "opal/util/text.h"
#include "orte/head/report/spread.h"
#include "orte/features/stacks/head.h"

enum { MOST_RANKS_LISTED = 32 };

const char *rank_state_name(rank_state_t state)
{
    static const char *const names[] = {[RANK_UNKNOWN] = "no answer",
                                        [RANK_STARTED] = "not joined",
                                        [RANK_JOINED] = "joined",
                                        [RANK_FINALIZED] = "finalized",
                                        [RANK_ENDED] = "ended"};
    return names[state];
}

const char *activity_name(activity_t activity)
{
    static const char *const names[] = {[ACTIVITY_SLEEPING] = "sleeping",
                                        [ACTIVITY_RUNNING] = "running",
                                        [ACTIVITY_STOPPED] = "stopped",
                                        [ACTIVITY_DISK_WAIT] = "in disk wait"};
    return names[activity];
}

static void print_rank(FILE *out, const running_job_t *job, const rank_report_t *rank)
{
    const usage_t *usage = &rank->usage;
    fprintf(out, "  rank %u on %s", rank->proc.rank, job_host_name(job, rank->proc.rank));
    if (rank->pid)
        fprintf(out, ", pid %u", rank->pid);
    fprintf(out, ": %s",
            rank->state == RANK_ENDED ? describe_wait_status(rank->wait_status)
                                      : rank_state_name(rank->state));
    if (usage->activity)
        fprintf(out, ", %s, %u%% CPU, %s", activity_name(usage->activity), usage->cpu_percent,
                amount_of(QUANTITY_KILOBYTES, (double) usage->rss_kb).text);
    fputc('\n', out);
}

static void print_activity(FILE *out, const findings_t *findings, activity_t activity)
{
    uint32_t *ranks = NULL;
    size_t count = 0;
    for (uint32_t rank = 0; rank < findings->size; rank++)
        if (findings->ranks[rank].usage.activity == activity)
            *APPEND(ranks, count) = rank;
    char *who = count > 0 ? job_describe_ranks(findings->job, ranks, count) : NULL;
    if (who)
        fprintf(out, "  %zu %s: %s\n", count, activity_name(activity), who);
    free(who);
    free(ranks);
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
    for (rank_state_t state = 0; state < RANK_STATES; state++) {
        char *ranks = findings_describe(findings, state);
        if (findings_count(findings, state) > 0)
            fprintf(out, "  %s: %s\n", ranks, rank_state_name(state));
        free(ranks);
    }
    for (activity_t activity = ACTIVITIES - 1; activity > ACTIVITY_UNKNOWN; activity--)
        print_activity(out, findings, activity);
    print_spread(out, findings, QUANTITY_CPU_PERCENT);
    print_spread(out, findings, QUANTITY_KILOBYTES);
}

/* True if some ranks, but not all, are in MPI_Finalize. The fences are then not listed, as they
 * would blame ranks that are still working. */
static bool print_finalizing(FILE *out, const findings_t *findings)
{
    uint32_t *ranks = NULL;
    size_t count = 0;
    for (uint32_t rank = 0; rank < findings->size; rank++)
        if (findings->ranks[rank].is_finalizing)
            *APPEND(ranks, count) = rank;
    char *who = count > 0 && count < findings->size
                    ? job_describe_ranks(findings->job, ranks, count)
                    : NULL;
    bool is_news = who != NULL;
    if (who)
        fprintf(
            out,
            "  %s %s run ahead into MPI_Finalize; `rollcall stacks` shows where the others are\n",
            who, count == 1 ? "has" : "have");
    free(who);
    free(ranks);
    return is_news;
}

static void print_ranks(FILE *out, const head_parts_t *head, const roll_t *roll,
                        const running_job_t *job, bool lists_all)
{
    findings_t findings = roll_examine(roll, job);
    if (lists_all || findings.size <= MOST_RANKS_LISTED)
        for (uint32_t rank = 0; rank < findings.size; rank++)
            print_rank(out, job, &findings.ranks[rank]);
    else
        print_ranks_in_short(out, &findings);
    for (size_t i = print_finalizing(out, &findings) ? findings.wait_count : 0;
         i < findings.wait_count; i++) {
        char *missing = wait_describe(roll, &findings.waits[i]);
        fprintf(out, "  %s: waiting for %s\n", findings.waits[i].purpose, missing);
        free(missing);
    }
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

static void print_job(FILE *out, const head_parts_t *head, const roll_t *roll,
                      const running_job_t *job, const inquiry_t *inquiry)
{
    const job_t *description = job->description;
    char *hosts =
        fleet_describe(head->fleet, description->roster.hosts, description->roster.host_count);
    print_title(out, head, job->owner, job->number, &description->programs[0]);
    fprintf(out, "%u rank%s on %s\n", description->map.size, plural(description->map.size), hosts);
    free(hosts);
    if (inquiry->kind == INQUIRY_RANKS)
        print_ranks(out, head, roll, job, inquiry->lists_all);
    if (inquiry->kind == INQUIRY_STACKS || roll->answer->stack_count > 0)
        stacks_print(out, roll, job);
}

static void print_order(FILE *out, const head_parts_t *head, const order_t *order)
{
    char *hosts = inventory_describe_coming(head->inventory);
    print_title(out, head, order->owner, order->owner->jobs_launched + 1,
                &order->request.segments[0].program);
    fprintf(out, "waiting for %s%s\n",
            hosts                               ? "a daemon to start on "
            : jobs_next(head->jobs, NULL, NULL) ? "free slots"
                                                : "its hosts to be prepared",
            hosts ? hosts : "");
    free(hosts);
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
    size_t running = 0, queued = 0;
    for (uint32_t daemon = 0; daemon < head->fleet->size; daemon++) {
        slots_t slots = inventory_count_slots(head->inventory, daemon);
        all = (slots_t){all.total + slots.total, all.free + slots.free};
        if (slots.free > 0)
            strv_add(&with_room, fleet_name(head->fleet, daemon));
    }
    FOR_EACH_RUNNING (job, head->jobs, NULL)
        running++;
    for (const order_t *order = NULL; (order = queue_next(head->queue, NULL, order));)
        queued++;
    char *hosts = hostlist_compress(&with_room);
    fprintf(out, "%u of %u slots free%s%s; %zu job%s running, %zu queued\n", all.free, all.total,
            *hosts ? ", on " : "", hosts, running, plural(running), queued);
    free(hosts);
    strv_clear(&with_room);
}

char *status_as_text(const head_parts_t *head, answer_t *answer, const inquiry_t *inquiry)
{
    roll_t roll = roll_read(head->fleet, head->jobs, answer);
    draft_t draft;
    FILE *out = draft_open(&draft);
    if (head->plan->dvm_name && inquiry->session == 0 && inquiry->kind != INQUIRY_STACKS)
        print_dvm(out, head);
    if (inquiry->kind == INQUIRY_SLOTS)
        print_slots(out, head);
    FOR_EACH_RUNNING (job, head->jobs, NULL)
        if (inquiry_is_about(inquiry, job->owner))
            print_job(out, head, &roll, job, inquiry);
    for (const order_t *order = NULL; (order = queue_next(head->queue, NULL, order));)
        if (inquiry_is_about(inquiry, order->owner))
            print_order(out, head, order);
    return draft_close(&draft);
}
