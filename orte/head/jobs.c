/* Jobs that are running: launching them, and following what their daemons report. */
#include <unistd.h>

#include "opal/util/hostlist.h"
#include "opal/util/log.h"
#include "opal/util/text.h"
#include "orte/head/state.h"
#include "orte/iof/stdin_passing.h"
#include "orte/odls/environment.h"

head_job_t *job_find(const head_t *head, uint32_t id)
{
    head_job_t *job;
    HASH_FIND(hh, head->jobs, &id, sizeof id, job);
    return job;
}

static void tell(const head_job_t *job, uint32_t daemon, message_type_t type, uint32_t value)
{
    packer_t message = message_for_job(type, job->id);
    pack_u32(&message, value);
    router_send(job->session->head->router, daemon, &message);
}

void jobs_tell(session_t *session, message_type_t type, uint32_t value)
{
    for (const head_job_t *job = session->head->jobs; job; job = job->hh.next)
        if (job->session == session)
            tell(job, DAEMON_ALL, type, value);
}

static void end(const head_job_t *job, ending_t ending)
{
    packer_t message = message_for_job(MSG_END, job->id);
    ending_pack(&message, ending);
    router_send(job->session->head->router, DAEMON_ALL, &message);
}

void jobs_end(session_t *session, ending_t ending)
{
    for (const head_job_t *job = session->head->jobs; job; job = job->hh.next)
        if (job->session == session)
            end(job, ending);
}

char *job_describe_ranks(const head_job_t *job, const uint32_t *ranks, size_t count)
{
    uint32_t *daemons = NEW_ARRAY(uint32_t, count);
    for (size_t i = 0; i < count; i++)
        daemons[i] = job->job->map.host[ranks[i]];
    char *numbers = numbers_compress(ranks, count);
    char *hosts =
        fleet_describe(&job->session->head->fleet, daemons, numbers_sort_unique(daemons, count));
    char *text = job->number == 1 ? xasprintf("rank%s %s on %s", plural(count), numbers, hosts)
                                  : xasprintf("rank%s %s of spawned job %u on %s", plural(count),
                                              numbers, job->number, hosts);
    free(hosts);
    free(numbers);
    free(daemons);
    return text;
}

static origin_t origin_of(const head_job_t *job, uint32_t rank, stream_t stream)
{
    uint32_t daemon = job->job->map.host[rank];
    return (origin_t){job->number,
                      job->job->map.size,
                      rank,
                      daemon,
                      fleet_name(&job->session->head->fleet, daemon),
                      stream};
}

/* Takes the order's programs. */
static job_t *describe(order_t *order, map_t *map, uint32_t universe_size)
{
    head_t *head = order->session->head;
    request_t *request = &order->request;
    const submission_t *submission = &order->session->submission;
    job_t *job = NEW(job_t);
    *job = (job_t){++head->last_job,
                   order->spawner.proc,
                   universe_size,
                   NEW_ARRAY(program_t, request->segment_count),
                   request->segment_count,
                   request->preput,
                   job_options_copy(&submission->options),
                   *map,
                   roster_create(map, head->fleet.tree.size),
                   .launch_host_env = env_select(&submission->env, launch_host_variables)};
    /* What came with the daemons is not sent again, so whatever a host has made of it stands. */
    strv_extend(&job->forwarded, submission->forwarded.items);
    env_subtract(&job->forwarded, launcher_carried_env(daemon_launcher(head->daemon)));
    for (size_t i = 0; i < request->segment_count; i++) {
        job->programs[i] = request->segments[i].program;
        request->segments[i].program = (program_t){0};
    }
    request->preput = (strv_t){0};
    *map = (map_t){0};

    job->options.frees_slots_early = job->parent.job || head->plan->dvm_name;
    if (job->parent.job)
        job->options.stdin_rank = RANK_NONE;
    return job;
}

static void note_policies(head_job_t *job, const request_t *request)
{
    job->owns_cpus = job->session->head->plan->dvm_name || request->pin_count > 0;
    job->may_oversubscribe = request->wraps;
    for (size_t i = 0; i < request->segment_count; i++) {
        job->owns_cpus |= request->segments[i].bind_to || request->segments[i].width;
        job->may_oversubscribe |= rmaps_may_oversubscribe(request, &request->segments[i]);
    }
}

/* Whether the reader gets the descriptor itself. */
static bool pass_stdin(const head_job_t *job, uint32_t reader)
{
    const fleet_t *fleet = &job->session->head->fleet;
    if (reader >= RANK_NONE || !job->job->options.stdin_inherited ||
        job->job->map.host[reader] != fleet->launch_daemon)
        return false;
    return fleet->launch_daemon == DAEMON_HEAD ||
           stdin_send(&fleet->id, job->session->fds[STDIN_FILENO]);
}

static void connect_stdio(const head_job_t *job)
{
    session_t *session = job->session;
    for (uint32_t rank = 0; rank < job->job->map.size; rank++) {
        for (stream_t stream = 0; stream < STREAMS; stream++) {
            origin_t origin = origin_of(job, rank, stream);
            console_prepare(session->console, &origin);
        }
    }
    uint32_t reader = job->job->options.stdin_rank;
    bool inherits = job->job->options.stdin_inherited = pass_stdin(job, reader);
    if (job->hosts[DAEMON_HEAD].busy)
        daemon_bequeath(session->head->daemon, job->id, &session->submission.env,
                        inherits ? session->fds[STDIN_FILENO] : -1);
    if (reader != RANK_NONE && !inherits)
        session_ask_for_input(session);
    fd_close(&session->fds[STDIN_FILENO]);
}

void job_launch(order_t *order, map_t *map, uint32_t universe_size)
{
    session_t *session = order->session;
    head_t *head = session->head;
    head_job_t *job = NEW(head_job_t);
    *job = (head_job_t){.number = ++session->jobs_launched,
                        .job = describe(order, map, universe_size),
                        .session = session,
                        .hosts = NEW_ARRAY(job_host_t, head->fleet.tree.size),
                        .spawner = order->spawner,
                        .answer_owed = order_is_spawn(order)};
    job->id = job->job->id;
    job->ended = NEW_ARRAY(bool, job->job->map.size);
    job->busy_hosts = job->unstarted_hosts = job->job->roster.host_count;
    for (size_t i = 0; i < job->busy_hosts; i++)
        job->hosts[job->job->roster.hosts[i]].busy = true;
    note_policies(job, &order->request);
    HASH_ADD(hh, head->jobs, id, sizeof job->id, job);
    session->work++;
    if (job->number == 1) {
        session->first_job = job->id;
        session->timing.launched = loop_now();
    }
    log_verbose("starting %u rank%s on %zu host%s", job->job->map.size, plural(job->job->map.size),
                job->busy_hosts, plural(job->busy_hosts));
    connect_stdio(job);
    packer_t message = message_begin(MSG_LAUNCH);
    job_pack(&message, job->job);
    router_send(head->router, DAEMON_ALL, &message);
}

static void name_killed_ranks(head_job_t *job)
{
    session_t *session = job->session;
    size_t count = numbers_sort_unique(job->killed, job->killed_count);
    if (count == 0)
        return;
    char *who = job_describe_ranks(job, job->killed, count);
    session_tell(session,
                 "%s had not ended %g s after SIGTERM, and got SIGKILL; odls_base_sigkill_timeout "
                 "sets that time",
                 who, ending_grace(session->how, &job->job->options));
    free(who);
}

void job_write_off_host(head_job_t *job, uint32_t daemon)
{
    session_t *session = job->session;
    if (!job->hosts[daemon].busy)
        return;
    job->hosts[daemon].busy = false;
    watch_trigger(session->head->scheduler);
    if (--job->busy_hosts > 0) {
        job->someone_left = true;
        watchdog_note_progress(job);
        return;
    }
    /* mpirun's only job goes with its daemons. */
    if (session->head->plan->dvm_name || session->work > 1)
        tell(job, DAEMON_ALL, MSG_FORGET, 0);
    head_job_t *parent = job_find(session->head, job->job->parent.job);
    if (parent)
        watchdog_judge_ended_child(job);
    name_killed_ranks(job);
    free(job->killed);
    free(job->ended);
    HASH_DEL(session->head->jobs, job);
    job_destroy(job->job);
    free(job->hosts);
    free(job);
    session->work--;
    session->last_job_ended = loop_now();
    session_review_soon(session);
    if (parent) {
        parent->someone_left = true;
        watchdog_note_progress(parent);
    }
}

void job_return_credit(head_t *head, uint32_t id, uint32_t daemon, size_t cost)
{
    head_job_t *job = job_find(head, id);
    if (!job || !job->hosts[daemon].busy)
        return;
    job_host_t *host = &job->hosts[daemon];
    host->credit_owed += (uint32_t) cost;
    if (host->credit_owed >= output_window(job->job->roster.host_count) / 4) {
        tell(job, daemon, MSG_CREDIT, host->credit_owed);
        host->credit_owed = 0;
    }
}

static void take_output(head_job_t *job, unpacker_t *in)
{
    uint32_t rank = unpack_below(in, job->job->map.size);
    origin_t origin = origin_of(job, rank, unpack_below(in, STREAMS));
    if (!in->failed)
        console_write(job->session->console, job->id, &origin, in->rest);
}

static void confirm_spawn(head_job_t *job)
{
    packer_t id = {0};
    pack_u32(&id, job->id);
    head_reply(job->session->head, job->spawner.daemon, job->spawner.ticket, REPLY_OK, &id);
    job->answer_owed = false;
}

static void take_progress(head_job_t *job, uint32_t daemon, progress_t progress)
{
    if (progress == PROGRESS_STARTED && --job->unstarted_hosts == 0 && job->answer_owed)
        confirm_spawn(job);
    if (progress == PROGRESS_JOINED_BY_PMIX || progress == PROGRESS_JOINED_BY_PMI1)
        watchdog_note_joining(job, daemon, progress == PROGRESS_JOINED_BY_PMIX);
    job->someone_left |= progress == PROGRESS_LEFT;
    watchdog_note_progress(job);
}

static void take_failure(head_job_t *job, unpacker_t *in)
{
    failure_t kind = unpack_below(in, FAILURE_KINDS);
    problem_t problem;
    int status = (int) unpack_below(in, 256);
    problem_set(&problem, status, "%s", unpack_text(in));
    if (job->number > 1)
        problem_set(&problem, status, "in spawned job %u, %s", job->number, problem.text);
    if (job->stillborn)
        return;
    if (kind == FAILURE_START && job->answer_owed) {
        spawn_refuse(job->session, &job->spawner, &problem);
        job->answer_owed = false;
        job->stillborn = true;
        end(job, (ending_t){.manner = END_WITH_KILL});
    } else if (kind == FAILURE_TOLERATED) {
        session_judge(job->session, kind, &problem);
    } else {
        session_fail(job->session, kind, &problem);
    }
}

static void take_input_receipt(session_t *session, bool wants_more)
{
    session->input_wanted |= wants_more;
    if (--session->input_pending == 0 && session->input_wanted)
        session_ask_for_input(session);
}

void job_take_message(head_t *head, message_t *message)
{
    unpacker_t *in = &message->body;
    head_job_t *job = job_find(head, unpack_u32(in));
    if (!job)
        return;
    if (message->type == MSG_OUTPUT) {
        take_output(job, in);
    } else if (message->type == MSG_PROGRESS) {
        take_progress(job, message->source, unpack_below(in, PROGRESS_KINDS));
    } else if (message->type == MSG_RANK_ENDED) {
        job->ended[unpack_below(in, job->job->map.size)] = true;
        watch_trigger(head->scheduler);
    } else if (message->type == MSG_KILLED) {
        while (in->rest.size > 0 && !in->failed)
            *APPEND(job->killed, job->killed_count) = unpack_below(in, job->job->map.size);
    } else if (message->type == MSG_FAILURE) {
        take_failure(job, in);
    } else if (message->type == MSG_INPUT_TAKEN) {
        take_input_receipt(job->session, unpack_u8(in));
    } else if (message->type == MSG_DONE) {
        job_times_t times = job_times_unpack(in);
        if (job->number == 1)
            timing_add(&job->session->timing, message->source, &times);
        job_write_off_host(job, message->source);
    }
}
