#include "orte/head/report/status_json.h"

#include "orte/hooks/hooks.h"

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
    const submission_t *submission = owner->submission;
    return json_pack("{si si so si so so so so ss sf s[] s[]}", "job", number, "pid",
                     submission->pid, "name", json_from_text(submission->name), "session",
                     owner->session, "scheduler_job", json_from_text(submission->scheduler_job),
                     "launch_host", json_from_text(fleet_name(head->fleet, DAEMON_HEAD)), "dvm",
                     json_from_text(head->plan->dvm_name), "command",
                     json_from_strv(&program->argv), "state", state, "seconds",
                     owner_age(head, owner), "ranks", "collectives");
}

static json_t *rank_as_json(const roll_t *roll, const findings_t *findings,
                            const rank_report_t *rank)
{
    const usage_t *usage = &rank->usage;
    json_t *about = proc_as_json(roll, rank->proc);
    json_object_set_new(about, "pid", rank->pid ? json_integer(rank->pid) : json_null());
    json_object_set_new(about, "state", json_string(rank_state_name(findings, rank->state)));
    json_object_set_new(about, "in_finalize", json_boolean(rank->is_finalizing));
    json_object_set_new(about, "activity", json_from_text(activity_name(usage->activity)));
    json_object_set_new(about, "cpu_percent",
                        usage->activity ? json_integer(usage->cpu_percent) : json_null());
    json_object_set_new(about, "cpu_seconds",
                        usage->activity ? json_real(usage->cpu_seconds) : json_null());
    json_object_set_new(about, "rss_kb",
                        usage->activity ? json_integer((json_int_t) usage->rss_kb) : json_null());
    return about;
}

static void add_findings(json_t *entry, const roll_t *roll, const running_job_t *job)
{
    findings_t findings = roll_examine(roll, job);
    for (uint32_t rank = 0; rank < findings.size; rank++)
        json_array_append_new(json_object_get(entry, "ranks"),
                              rank_as_json(roll, &findings, &findings.ranks[rank]));
    for (size_t i = 0; i < findings.wait_count; i++)
        json_array_append_new(json_object_get(entry, "collectives"),
                              wait_as_json(roll, &findings.waits[i]));
    findings_clear(&findings);
}

static json_t *dvm_as_json(const head_parts_t *head)
{
    strv_t up = inventory_list_hosts(head->inventory, false),
           lost = inventory_list_hosts(head->inventory, true);
    json_t *slots = json_array();
    for (uint32_t daemon = 0; daemon < head->fleet->size; daemon++) {
        slots_t own = inventory_count_slots(head->inventory, daemon);
        if (own.total > 0)
            json_array_append_new(slots, json_pack("{so si si}", "host",
                                                   json_from_text(fleet_name(head->fleet, daemon)),
                                                   "total", own.total, "free", own.free));
    }
    json_t *dvm = json_pack("{so so so so}", "name", json_from_text(head->plan->dvm_name), "hosts",
                            json_from_strv(&up), "lost", json_from_strv(&lost), "slots", slots);
    strv_clear(&up);
    strv_clear(&lost);
    return dvm;
}

static json_t *stuck_as_json(const report_t *report, const owner_t *owner, const running_job_t *job)
{
    json_t *entries = json_array();
    stuck_paths_t stuck = roll_list_stuck(&report->roll, owner, job);
    for (struct stuck_path *one = stuck.items; one < stuck.items + stuck.count; one++) {
        for (size_t i = 0; i < one->daemons.count; i++)
            json_array_append_new(
                entries,
                json_pack("{so so}", "host",
                          json_from_text(fleet_name(report->head->fleet, one->daemons.items[i])),
                          "path", json_from_text(one->path)));
        idset_clear(&one->daemons);
    }
    free(stuck.items);
    return entries;
}

/* `job` is NULL for one that is queued. */
static void add_entry(json_t *jobs, json_t *entry, const report_t *report, const owner_t *owner,
                      const running_job_t *job)
{
    if (report->inquiry.kind == INQUIRY_RANKS)
        json_object_set_new(entry, "stuck", stuck_as_json(report, owner, job));
    if (report->inquiry.kind != INQUIRY_RANKS) {
        json_object_del(entry, "ranks");
        json_object_del(entry, "collectives");
    } else if (job) {
        add_findings(entry, &report->roll, job);
    }
    RUN_HOOK(report->features, report_hooks_t, add_json, job, entry);
    json_array_append_new(jobs, entry);
}

char *status_as_json(const report_t *report)
{
    const head_parts_t *head = report->head;
    const inquiry_t *inquiry = &report->inquiry;
    json_t *jobs = json_array(), *dvms = json_array();
    FOR_EACH_RUNNING (job, head->jobs, NULL) {
        if (!inquiry_is_about(inquiry, job->owner))
            continue;
        json_t *entry = entry_as_json(head, job->owner, job->number,
                                      job->owner->is_ending ? "ending" : "running",
                                      &job->description->programs[0]);
        add_entry(jobs, entry, report, job->owner, job);
    }
    for (const queued_job_t *queued = NULL; (queued = queue_next(head->queue, NULL, queued));)
        if (inquiry_is_about(inquiry, queued->owner))
            add_entry(jobs,
                      entry_as_json(head, queued->owner, queued->owner->jobs_launched + 1,
                                    queue_is_open(head->queue) ? "queued" : "starting",
                                    &queued->spec.segments[0].program),
                      report, queued->owner, NULL);
    if (head->plan->dvm_name && inquiry->session == 0 && inquiry->kind != INQUIRY_JOBS)
        json_array_append_new(dvms, dvm_as_json(head));
    return json_encode(json_pack("{so so}", "jobs", jobs, "dvms", dvms));
}
