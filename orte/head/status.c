#include "orte/head/status.h"

#include "opal/util/hostlist.h"
#include "opal/util/json.h"
#include "opal/util/text.h"
#include "orte/head/roll.h"

enum { MOST_RANKS_LISTED = 32 };

static const char *const state_names[] = {[RANK_UNKNOWN] = "no answer",
                                          [RANK_STARTED] = "not joined",
                                          [RANK_JOINED] = "joined",
                                          [RANK_FINALIZED] = "finalized",
                                          [RANK_ENDED] = "ended"};

static void print_ranks(FILE *out, const findings_t *findings)
{

    bool one_by_one = findings->size <= MOST_RANKS_LISTED;
    for (rank_state_t state = 0; !one_by_one && state < RANK_STATES; state++) {
        char *ranks = findings_describe(findings, state);
        if (findings_count(findings, state) > 0)
            fprintf(out, "  %s: %s\n", ranks, state_names[state]);
        free(ranks);
    }
    for (const rank_report_t *rank = findings->ranks; rank < findings->ranks + findings->size;
         rank++) {
        if (!one_by_one && !rank->stack)
            continue;
        fprintf(out, "  rank %u on %s", rank->proc.rank,
                job_host_name(findings->job, rank->proc.rank));
        if (rank->pid)
            fprintf(out, ", pid %u", rank->pid);
        fprintf(out, ": %s\n",
                rank->state == RANK_ENDED ? describe_wait_status(rank->wait_status)
                                          : state_names[rank->state]);
        strv_t frames = strv_split(rank->stack ? rank->stack : "", "\n");
        for (size_t i = 0; i < frames.count; i++)
            fprintf(out, "    %s\n", frames.items[i]);
        strv_clear(&frames);
    }
}

static double age(const head_parts_t *head, const owner_t *owner)
{
    return loop_now(head->loop) - owner->submission->began;
}

static void print_job(FILE *out, const head_parts_t *head, const roll_t *roll,
                      const running_job_t *job)
{
    const job_t *description = job->description;
    char *hosts =
        fleet_describe(head->fleet, description->roster.hosts, description->roster.host_count);
    fprintf(out, "job %u of mpirun %u on %s, %.0f s: %s, %u rank%s on %s\n", job->number,
            job->owner->submission->pid, fleet_name(head->fleet, DAEMON_HEAD),
            age(head, job->owner), description->programs[0].argv.items[0], description->map.size,
            plural(description->map.size), hosts);
    free(hosts);
    findings_t findings = roll_examine(roll, job);
    print_ranks(out, &findings);
    for (size_t i = 0; i < findings.wait_count; i++) {
        char *missing = wait_describe(roll, &findings.waits[i]);
        fprintf(out, "  %s: waiting for %s\n", findings.waits[i].purpose, missing);
        free(missing);
    }
    names_print_waiting(head->names, description->id, out);
    findings_clear(&findings);
}

static void print_order(FILE *out, const head_parts_t *head, const order_t *order)
{
    char *hosts = inventory_describe_coming(head->inventory);
    fprintf(out, "mpirun %u, %.0f s: %s, waiting for %s%s\n", order->owner->submission->pid,
            age(head, order->owner), order->request.segments[0].program.argv.items[0],
            hosts ? "a daemon to start on " : "free slots", hosts ? hosts : "");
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

char *status_as_text(const head_parts_t *head, answer_t *answer, const owner_t *owner)
{
    roll_t roll = roll_read(head->fleet, head->jobs, answer);
    draft_t draft;
    FILE *out = draft_open(&draft);
    if (head->plan->dvm_name && !owner)
        print_dvm(out, head);
    FOR_EACH_RUNNING (job, head->jobs, owner)
        print_job(out, head, &roll, job);
    for (const order_t *order = NULL; (order = queue_next(head->queue, owner, order));)
        print_order(out, head, order);
    return draft_close(&draft);
}

static json_t *proc_as_json(const roll_t *roll, proc_t proc)
{
    const running_job_t *job = jobs_find(roll->jobs, proc.job);
    return json_pack("{si si so}", "job", job->number, "rank", proc.rank, "host",
                     json_from_text(job_host_name(job, proc.rank)));
}

static json_t *wait_as_json(const roll_t *roll, const wait_t *wait)
{
    json_t *missing = json_array();
    for (size_t i = 0; i < wait->missing_count; i++)
        json_array_append_new(missing, proc_as_json(roll, wait->missing[i]));
    return json_pack("{so so sb}", "kind", json_from_text(wait->purpose), "waiting_for", missing,
                     "certain", wait->certain);
}

static json_t *entry_as_json(const head_parts_t *head, const owner_t *owner, uint32_t number,
                             const char *state, const program_t *program)
{
    return json_pack("{si si so so so ss sf s[] s[]}", "job", number, "pid", owner->submission->pid,
                     "launch_host", json_from_text(fleet_name(head->fleet, DAEMON_HEAD)), "dvm",
                     json_from_text(head->plan->dvm_name), "command",
                     json_from_strv(&program->argv), "state", state, "seconds", age(head, owner),
                     "ranks", "collectives");
}

static json_t *job_as_json(const head_parts_t *head, const roll_t *roll, const running_job_t *job)
{
    json_t *entry =
        entry_as_json(head, job->owner, job->number, job->owner->is_ending ? "ending" : "running",
                      &job->description->programs[0]);
    findings_t findings = roll_examine(roll, job);
    for (const rank_report_t *rank = findings.ranks; rank < findings.ranks + findings.size;
         rank++) {
        json_t *about = proc_as_json(roll, rank->proc);
        json_object_set_new(about, "pid", rank->pid ? json_integer(rank->pid) : json_null());
        json_object_set_new(about, "state", json_string(state_names[rank->state]));
        json_array_append_new(json_object_get(entry, "ranks"), about);
    }
    for (size_t i = 0; i < findings.wait_count; i++)
        json_array_append_new(json_object_get(entry, "collectives"),
                              wait_as_json(roll, &findings.waits[i]));
    findings_clear(&findings);
    return entry;
}

static json_t *dvm_as_json(const head_parts_t *head)
{
    strv_t up = inventory_list_hosts(head->inventory, false),
           lost = inventory_list_hosts(head->inventory, true);
    json_t *dvm = json_pack("{so so so}", "name", json_from_text(head->plan->dvm_name), "hosts",
                            json_from_strv(&up), "lost", json_from_strv(&lost));
    strv_clear(&up);
    strv_clear(&lost);
    return dvm;
}

char *status_as_json(const head_parts_t *head, answer_t *answer)
{
    roll_t roll = roll_read(head->fleet, head->jobs, answer);
    json_t *jobs = json_array(), *dvms = json_array();
    FOR_EACH_RUNNING (job, head->jobs, NULL)
        json_array_append_new(jobs, job_as_json(head, &roll, job));
    for (const order_t *order = NULL; (order = queue_next(head->queue, NULL, order));)
        json_array_append_new(jobs,
                              entry_as_json(head, order->owner, order->owner->jobs_launched + 1,
                                            queue_is_open(head->queue) ? "queued" : "starting",
                                            &order->request.segments[0].program));
    if (head->plan->dvm_name)
        json_array_append_new(dvms, dvm_as_json(head));
    return json_encode(json_pack("{so so}", "jobs", jobs, "dvms", dvms));
}
