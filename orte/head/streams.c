#include "orte/head/streams.h"

#include <unistd.h>

#include "orte/iof/console.h"

struct streams {
    const head_parts_t *head;
    const owner_t *owner;
    const streams_handlers_t *handlers;
    void *context;
    console_t *console;
    bool has_moved;
    int input;
    off_t input_start; /* -1 unless it can be read again */
    enum { NOT_ASKED, ASKED, ASKED_FOR_EARLIER_ATTEMPT } next_chunk;
    uint32_t fed_job;   /* whose ranks get a copy of the input, or 0 */
    bool *owes_receipt; /* by daemon: it has not taken the last chunk */
    size_t receipts_owed;
    bool input_wanted;
};

void client_stdio_close(client_stdio_t *stdio)
{
    if (stdio->writer)
        stdio->writer->destroy(stdio->writer);
    stdio->writer = NULL;
    fd_close(&stdio->input);
}

static void on_disposed(void *context, uint32_t id, uint32_t daemon, size_t cost)
{
    streams_t *streams = context;
    running_job_t *job = jobs_find(streams->head->jobs, id);
    streams->has_moved = true;
    if (job)
        job_return_credit(job, daemon, cost);
    else
        streams->handlers->written(streams->context);
}

static void on_failed(void *context, const problem_t *problem)
{
    const streams_t *streams = context;
    failure_t failure = failure_of_problem(FAILURE_OUTPUT, problem);
    streams->handlers->failed(streams->context, &failure);
}

static void on_replaced(void *context, const char *path)
{
    connection_tell(
        ((streams_t *) context)->owner->connection,
        "an earlier job's output in %s has been overwritten; give each job a folder of its own",
        path);
}

streams_t *streams_create(const head_parts_t *head, const owner_t *owner, client_stdio_t *stdio,
                          const streams_handlers_t *handlers, void *context)
{
    static const console_handlers_t console_handlers = {on_disposed, on_failed, on_replaced};
    streams_t *streams = NEW(streams_t);
    *streams = (streams_t){head,
                           owner,
                           handlers,
                           context,
                           console_create(head->loop, stdio->writer, &owner->submission->console,
                                          &console_handlers, streams),
                           .input = stdio->input,
                           .input_start = lseek(stdio->input, 0, SEEK_CUR),
                           .owes_receipt = NEW_ARRAY(bool, head->fleet->size)};
    *stdio = (client_stdio_t){NULL, -1};
    return streams;
}

void streams_destroy(streams_t *streams)
{
    console_destroy(streams->console);
    fd_close(&streams->input);
    free(streams->owes_receipt);
    free(streams);
}

static origin_t origin_of(const running_job_t *job, uint32_t rank, stream_t stream)
{
    const map_t *map = &job->description->map;
    return (origin_t){job->number,
                      map->size,
                      rank,
                      map->host[rank],
                      job_host_name(job, rank),
                      stream,
                      job->description->numbering.restart_count};
}

static void ask_for_input(streams_t *streams)
{
    if (streams->next_chunk != NOT_ASKED)
        return;
    streams->next_chunk = ASKED;
    connection_send(streams->owner->connection, &(message_t){.type = MSG_WANT_STDIN});
}

/* mpirun shares the position in the file with us. */
static void rewind_input(const streams_t *streams)
{
    if (streams->input_start >= 0)
        lseek(streams->input, streams->input_start, SEEK_SET);
}

void streams_restart(streams_t *streams)
{
    console_resume(streams->console);
    memset(streams->owes_receipt, 0, streams->head->fleet->size * sizeof *streams->owes_receipt);
    streams->fed_job = 0;
    streams->receipts_owed = 0;
    if (streams->next_chunk == ASKED && streams->input_start >= 0)
        streams->next_chunk = ASKED_FOR_EARLIER_ATTEMPT;
    rewind_input(streams);
}

void streams_connect(streams_t *streams, const running_job_t *job)
{
    job_t *description = job->description;
    for (uint32_t rank = 0; rank < description->map.size; rank++) {
        for (stream_t stream = 0; stream < STREAMS; stream++) {
            origin_t origin = origin_of(job, rank, stream);
            console_prepare(streams->console, &origin);
        }
    }
    job_options_t *options = &description->options;
    options->stdin_inherited =
        options->stdin_inherited && options->stdin_rank < RANK_NONE &&
        description->map.host[options->stdin_rank] == streams->head->fleet->launch_daemon &&
        platform_lend_stdin(streams->head->platform, description->id, streams->input);
    if (options->stdin_rank != RANK_NONE && !options->stdin_inherited) {
        streams->fed_job = description->id;
        ask_for_input(streams);
    }
    if (streams->owner->submission->restarts == 0)
        fd_close(&streams->input);
}

void streams_print(streams_t *streams, const char *text)
{
    console_print(streams->console, STREAM_STDOUT, text);
}

static void take_receipt(streams_t *streams, const running_job_t *job, uint32_t daemon,
                         bool wants_more)
{
    if (job->description->id != streams->fed_job || !streams->owes_receipt[daemon])
        return;
    streams->owes_receipt[daemon] = false;
    streams->input_wanted |= wants_more;
    if (--streams->receipts_owed == 0 && streams->input_wanted)
        ask_for_input(streams);
}

void streams_lose_host(streams_t *streams, const running_job_t *job, uint32_t daemon)
{
    take_receipt(streams, job, daemon, false);
}

static void await_receipt(streams_t *streams, uint32_t daemon)
{
    streams->owes_receipt[daemon] =
        !membership_is_lost(overlay_membership(streams->head->overlay), daemon);
    streams->receipts_owed += streams->owes_receipt[daemon];
}

void streams_take_report(streams_t *streams, const running_job_t *job, const message_t *report)
{
    if (report->type == MSG_INPUT_TAKEN) {
        take_receipt(streams, job, report->source, report->wants_more);
    } else if (report->output.rank < job->description->map.size) {
        origin_t origin = origin_of(job, report->output.rank, report->output.stream);
        console_write(streams->console, report->job, &origin, report->output.data);
    }
}

void streams_take_input(streams_t *streams, span_t chunk)
{
    const running_job_t *job = jobs_find(streams->head->jobs, streams->fed_job);
    bool is_stale = streams->next_chunk == ASKED_FOR_EARLIER_ATTEMPT;
    streams->next_chunk = NOT_ASKED;
    if (is_stale)
        rewind_input(streams);
    if (is_stale && job)
        ask_for_input(streams);
    if (is_stale || !job)
        return;
    const job_t *description = job->description;
    bool to_all = description->options.stdin_rank == RANK_ALL;
    uint32_t reader = to_all ? DAEMON_ALL : description->map.host[description->options.stdin_rank];
    job_tell(job, reader, (message_t){MSG_INPUT, .data = chunk});
    for (size_t i = 0; i < (to_all ? description->roster.host_count : 1); i++)
        await_receipt(streams, to_all ? description->roster.hosts[i] : reader);
    streams->input_wanted = false;
}

bool streams_flush(streams_t *streams)
{
    console_flush(streams->console);
    return console_is_idle(streams->console);
}

bool streams_are_writing(const streams_t *streams)
{
    return !console_is_idle(streams->console);
}

bool streams_have_moved(streams_t *streams)
{
    bool has_moved = streams->has_moved;
    streams->has_moved = false;
    return has_moved;
}

void streams_discard(streams_t *streams)
{
    console_discard(streams->console);
    FOR_EACH_RUNNING (job, streams->head->jobs, streams->owner)
        job_tell(job, DAEMON_ALL, (message_t){MSG_CREDIT, .bytes = INT32_MAX});
    streams->handlers->written(streams->context);
}
