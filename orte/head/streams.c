#include "orte/head/streams.h"

#include "orte/iof/console.h"

struct streams {
    const head_parts_t *head;
    const owner_t *owner;
    const streams_handlers_t *handlers;
    void *context;
    console_t *console;
    bool has_moved;
    int input;
    uint32_t fed_job;     /* whose ranks get a copy of the input, or 0 */
    size_t input_pending; /* hosts that have not taken the last chunk */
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

streams_t *streams_create(const head_parts_t *head, const owner_t *owner, client_stdio_t *stdio,
                          const streams_handlers_t *handlers, void *context)
{
    static const console_handlers_t console_handlers = {on_disposed, on_failed};
    streams_t *streams = NEW(streams_t);
    *streams = (streams_t){head,
                           owner,
                           handlers,
                           context,
                           console_create(head->loop, stdio->writer, &owner->submission->console,
                                          &console_handlers, streams),
                           .input = stdio->input};
    *stdio = (client_stdio_t){NULL, -1};
    return streams;
}

void streams_destroy(streams_t *streams)
{
    console_destroy(streams->console);
    fd_close(&streams->input);
    free(streams);
}

static origin_t origin_of(const running_job_t *job, uint32_t rank, stream_t stream)
{
    const map_t *map = &job->description->map;
    return (origin_t){job->number, map->size, rank, map->host[rank], job_host_name(job, rank),
                      stream};
}

static void ask_for_input(const streams_t *streams)
{
    connection_send(streams->owner->connection, &(message_t){.type = MSG_WANT_STDIN});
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
    fd_close(&streams->input);
}

void streams_print(streams_t *streams, const char *text)
{
    console_print(streams->console, STREAM_STDOUT, text);
}

void streams_take_report(streams_t *streams, const running_job_t *job, const message_t *report)
{
    if (report->type == MSG_INPUT_TAKEN) {
        streams->input_wanted |= report->wants_more;
        if (--streams->input_pending == 0 && streams->input_wanted)
            ask_for_input(streams);
    } else if (report->output.rank < job->description->map.size) {
        origin_t origin = origin_of(job, report->output.rank, report->output.stream);
        console_write(streams->console, report->job, &origin, report->output.data);
    }
}

void streams_take_input(streams_t *streams, span_t chunk)
{
    const running_job_t *job = jobs_find(streams->head->jobs, streams->fed_job);
    if (!job)
        return;
    const job_t *description = job->description;
    bool to_all = description->options.stdin_rank == RANK_ALL;
    job_tell(job, to_all ? DAEMON_ALL : description->map.host[description->options.stdin_rank],
             (message_t){MSG_INPUT, .data = chunk});
    streams->input_pending = to_all ? description->roster.host_count : 1;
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
