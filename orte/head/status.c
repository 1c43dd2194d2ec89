/* What `rollcall ps` shows, and what --timeout prints before it ends a job. */
#include "opal/util/hostlist.h"
#include "opal/util/json.h"
#include "opal/util/text.h"
#include "orte/head/findings.h"

enum { MOST_RANKS_LISTED = 32 };

static const char *const state_names[] = {[RANK_UNKNOWN] = "no answer",
                                          [RANK_STARTED] = "not joined",
                                          [RANK_JOINED] = "joined",
                                          [RANK_FINALIZED] = "finalized",
                                          [RANK_ENDED] = "ended"};

static void print_ranks(FILE *out, const findings_t *findings)
{
    const head_job_t *job = findings->job;
    bool one_by_one = job->job->map.size <= MOST_RANKS_LISTED;
    for (rank_state_t state = 0; !one_by_one && state < RANK_STATES; state++) {
        char *ranks = findings_describe(findings, state);
        if (findings_count(findings, state) > 0)
            fprintf(out, "  %s: %s\n", ranks, state_names[state]);
        free(ranks);
    }
    for (const rank_report_t *rank = findings->ranks; rank < findings->ranks + job->job->map.size;
         rank++) {
        if (!one_by_one && !rank->stack)
            continue;
        fprintf(out, "  rank %u on %s", rank->proc.rank,
                fleet_name(&job->session->head->fleet, job->job->map.host[rank->proc.rank]));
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

static void print_job(FILE *out, const roll_t *roll, const head_job_t *job)
{
    const head_t *head = job->session->head;
    const roster_t *roster = &job->job->roster;
    char *hosts = fleet_describe(&head->fleet, roster->hosts, roster->host_count);
    fprintf(out, "job %u of mpirun %u on %s, %.0f s: %s, %u rank%s on %s\n", job->number,
            job->session->submission.pid, fleet_name(&head->fleet, DAEMON_HEAD),
            loop_now() - job->session->submission.began, job->job->programs[0].argv.items[0],
            job->job->map.size, plural(job->job->map.size), hosts);
    free(hosts);
    findings_t findings = roll_examine(roll, job);
    print_ranks(out, &findings);
    for (size_t i = 0; i < findings.wait_count; i++) {
        char *missing = wait_describe(head, &findings.waits[i]);
        fprintf(out, "  %s: waiting for %s\n", findings.waits[i].purpose, missing);
        free(missing);
    }
    names_print_waiting(out, job);
    findings_clear(&findings);
}

static void print_order(FILE *out, const order_t *order)
{
    char *hosts = head_describe_coming(order->session->head);
    fprintf(out, "mpirun %u, %.0f s: %s, waiting for %s%s\n", order->session->submission.pid,
            loop_now() - order->session->submission.began,
            order->request.segments[0].program.argv.items[0],
            hosts ? "a daemon to start on " : "free slots", hosts ? hosts : "");
    free(hosts);
}

static strv_t list_hosts(const head_t *head, bool lost)
{
    strv_t names = {0};
    for (uint32_t daemon = 0; daemon < head->fleet.tree.size; daemon++)
        if (head->hosts[daemon].entry && (head->hosts[daemon].state == HOST_LOST) == lost)
            strv_add(&names, fleet_name(&head->fleet, daemon));
    return names;
}

static void print_dvm(FILE *out, const head_t *head)
{
    fprintf(out, "standing daemons \"%s\"", head->plan->dvm_name);
    for (int lost = 0; lost < 2; lost++) {
        strv_t names = list_hosts(head, lost);
        char *hosts = hostlist_compress(&names);
        if (names.count > 0)
            fprintf(out, "%s %s", lost ? "; lost" : " on", hosts);
        free(hosts);
        strv_clear(&names);
    }
    fputc('\n', out);
}

/* For one session, or with NULL for all. */
static char *report_as_text(const head_t *head, const roll_t *roll, const session_t *session)
{
    draft_t draft;
    FILE *out = draft_open(&draft);
    if (head->plan->dvm_name && !session)
        print_dvm(out, head);
    for (const head_job_t *job = head->jobs; job; job = job->hh.next)
        if (!session || job->session == session)
            print_job(out, roll, job);
    for (const order_t *order = head->orders; order; order = order->next)
        if (!session || order->session == session)
            print_order(out, order);
    return draft_close(&draft);
}

static json_t *proc_as_json(const head_t *head, proc_t proc)
{
    const head_job_t *job = job_find(head, proc.job);
    return json_pack("{si si so}", "job", job->number, "rank", proc.rank, "host",
                     json_from_text(fleet_name(&head->fleet, job->job->map.host[proc.rank])));
}

static json_t *wait_as_json(const head_t *head, const wait_t *wait)
{
    json_t *missing = json_array();
    for (size_t i = 0; i < wait->missing_count; i++)
        json_array_append_new(missing, proc_as_json(head, wait->missing[i]));
    return json_pack("{so so sb}", "kind", json_from_text(wait->purpose), "waiting_for", missing,
                     "certain", wait->certain);
}

static json_t *entry_as_json(const session_t *session, uint32_t number, const char *state,
                             const program_t *program)
{
    const head_t *head = session->head;
    return json_pack(
        "{si si so so so ss sf s[] s[]}", "job", number, "pid", session->submission.pid,
        "launch_host", json_from_text(fleet_name(&head->fleet, DAEMON_HEAD)), "dvm",
        json_from_text(head->plan->dvm_name), "command", json_from_strv(&program->argv), "state",
        state, "seconds", loop_now() - session->submission.began, "ranks", "collectives");
}

static json_t *job_as_json(const roll_t *roll, const head_job_t *job)
{
    const head_t *head = job->session->head;
    json_t *entry =
        entry_as_json(job->session, job->number, job->session->ending ? "ending" : "running",
                      &job->job->programs[0]);
    findings_t findings = roll_examine(roll, job);
    for (const rank_report_t *rank = findings.ranks; rank < findings.ranks + job->job->map.size;
         rank++) {
        json_t *about = proc_as_json(head, rank->proc);
        json_object_set_new(about, "pid", rank->pid ? json_integer(rank->pid) : json_null());
        json_object_set_new(about, "state", json_string(state_names[rank->state]));
        json_array_append_new(json_object_get(entry, "ranks"), about);
    }
    for (size_t i = 0; i < findings.wait_count; i++)
        json_array_append_new(json_object_get(entry, "collectives"),
                              wait_as_json(head, &findings.waits[i]));
    findings_clear(&findings);
    return entry;
}

static char *report_as_json(const head_t *head, const roll_t *roll)
{
    json_t *jobs = json_array(), *dvms = json_array();
    for (const head_job_t *job = head->jobs; job; job = job->hh.next)
        json_array_append_new(jobs, job_as_json(roll, job));
    for (const order_t *order = head->orders; order; order = order->next)
        json_array_append_new(jobs, entry_as_json(order->session, order->session->jobs_launched + 1,
                                                  head->coming ? "starting" : "queued",
                                                  &order->request.segments[0].program));
    if (head->plan->dvm_name) {
        strv_t up = list_hosts(head, false), lost = list_hosts(head, true);
        json_array_append_new(dvms, json_pack("{so so so}", "name",
                                              json_from_text(head->plan->dvm_name), "hosts",
                                              json_from_strv(&up), "lost", json_from_strv(&lost)));
        strv_clear(&up);
        strv_clear(&lost);
    }
    return json_encode(json_pack("{so so}", "jobs", jobs, "dvms", dvms));
}

/* From a client of our own, or else from a daemon's. */
typedef struct {
    bool as_json;
    uint32_t session;
    uint32_t daemon, ticket;
} question_t;

static void on_status_roll(head_t *head, const roll_t *roll, void *context)
{
    question_t *question = context;
    char *report =
        question->as_json ? report_as_json(head, roll) : report_as_text(head, roll, NULL);
    session_t *session = session_find(head, question->session);
    if (session) {
        session_finish(session, 0, report);
    } else if (question->session == 0) {
        packer_t data = {0};
        pack_raw(&data, report, strlen(report));
        head_reply(head, question->daemon, question->ticket, REPLY_OK, &data);
    }
    free(report);
    free(question);
}

void status_send_to_client(session_t *session, bool as_json)
{
    roll_call(session->head, 0, on_status_roll,
              xmemdup(&(question_t){as_json, session->id, 0, 0}, sizeof(question_t)));
}

void status_send_to_daemon(head_t *head, uint32_t daemon, unpacker_t *in)
{
    question_t question = {.as_json = unpack_u8(in), .daemon = daemon};
    question.ticket = unpack_u32(in);
    roll_call(head, 0, on_status_roll, xmemdup(&question, sizeof question));
}

static void on_timeout_roll(head_t *head, const roll_t *roll, void *id)
{
    session_t *session = session_find(head, (uint32_t) (uintptr_t) id);
    if (!session || session->state != ACTIVE)
        return;
    char *report = report_as_text(head, roll, session);
    if (*report)
        session_tell(session, "%s", trim(report));
    free(report);
    session_abort(session, &session->verdict);
}

void status_report_timeout(void *context)
{
    session_t *session = context;
    problem_t problem;
    problem_set(&problem, STATUS_TIMEOUT,
                "the job was ended after %g s, by --timeout or MPIEXEC_TIMEOUT",
                session->submission.timeout);
    session_judge(session, FAILURE_OTHER, &problem);
    roll_call(session->head, session->submission.stack_traces ? session->first_job : 0,
              on_timeout_roll, (void *) (uintptr_t) session->id);
}
