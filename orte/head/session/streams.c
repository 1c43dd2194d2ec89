/* Passes output to the console, and input to the ranks, with bounded memory in both directions. A
 * daemon gets output credit back only after the console has written or dropped the output. The next
 * chunk of input is asked for only after every host that was sent the last chunk has taken it or
 * been lost. A chunk carries its offset, so a restarted job never takes a chunk from the wrong
 * position. */
#include "orte/head/session/streams.h"

#include <unistd.h>

#include "opal/sys/blocking.h"
#include "orte/iof/console.h"
#include "orte/iof/repeats.h"

struct streams {
    const head_parts_t *head;
    const owner_t *owner;
    watch_t *written;
    console_t *console;
    repeats_t *repeats;
    stderr_notes_t notes;
    bool has_moved;
    int input;
    off_t input_start;     /* -1 unless the input is a file and the job may start again */
    uint64_t input_offset; /* of the next chunk, in this attempt */
    bool has_asked;        /* for the next chunk */
    char *input_loss;      /* why the input cannot be read again, or NULL */
    uint32_t fed_job;      /* whose ranks get a copy of the input, or 0 */
    bool *owes_receipt;    /* by daemon: the last chunk has not been taken yet */
    size_t receipts_owed;
    bool input_wanted;
};

static void on_disposed(void *context, uint32_t id, uint32_t daemon, size_t cost)
{
    streams_t *streams = context;
    running_job_t *job = jobs_find(streams->head->jobs, id);
    streams->has_moved = true;
    if (job)
        job_return_credit(job, daemon, cost);
    else
        watch_trigger(streams->written);
}

static void on_failed(void *context, const problem_t *problem)
{
    const streams_t *streams = context;
    failure_t failure = failure_of_problem(FAILURE_OUTPUT, problem);
    owner_fail(streams->owner, &failure);
}

static void on_moved(void *context, const char *folder)
{
    connection_tell(((streams_t *) context)->owner->connection,
                    "an earlier job's output has been moved to %s", folder);
}

static void on_repeats(void *context, const char *line)
{
    connection_tell(((streams_t *) context)->owner->connection, "%s", line);
}

/* Notices bypass the console, so that they come out even while its writer is stuck. */
static void make_way_for_notice(void *context)
{
    const streams_t *streams = context;
    if (console_interrupt_line(streams->console))
        connection_send(streams->owner->connection, &(message_t){.type = MSG_END_LINE});
}

void streams_destroy(streams_t *streams)
{
    connection_call_before_telling(streams->owner->connection, NULL, NULL);
    repeats_destroy(streams->repeats);
    stderr_notes_prune(&streams->notes, NULL);
    console_destroy(streams->console);
    fd_close_later(&streams->input);
    free(streams->input_loss);
    free(streams->owes_receipt);
    free(streams);
}

/* Merged stderr reaches the console as stdout, and from every rank. */
static uint32_t count_shown_ranks(const job_t *job, stream_t stream)
{
    return stream == STREAM_STDOUT && job_filters_stdout(job) && !job->options.merge_stderr
               ? rank_ranges_count_ranks(&job->options.output_from)
               : job->map.size;
}

static origin_t origin_of(const running_job_t *job, uint32_t rank, stream_t stream)
{
    const map_t *map = &job->description->map;
    return (origin_t){.job_number = job->number,
                      .job_size = map->size,
                      .shown_ranks = count_shown_ranks(job->description, stream),
                      .rank = rank,
                      .daemon = map->host[rank],
                      .host = job_host_name(job, rank),
                      .stream = stream,
                      .restart_count = job->description->numbering.restart_count};
}

static void ask_for_input(streams_t *streams)
{
    if (!streams->has_asked)
        connection_send(
            streams->owner->connection,
            &(message_t){.type = MSG_WANT_STDIN, .input.offset = streams->input_offset});
    streams->has_asked = true;
}

const char *streams_input_loss(const streams_t *streams)
{
    return streams->input_loss;
}

/* A rank that inherited the file has moved its position, which the next attempt starts from. */
bool streams_rewind_input(streams_t *streams)
{
    if (!streams->input_loss && streams->input_start >= 0 &&
        fd_seek_unless_stuck(streams->input, streams->input_start, SEEK_SET) < 0)
        streams->input_loss = xstrdup("another process is stuck reading it");
    return !streams->input_loss;
}

void streams_restart(streams_t *streams)
{
    console_resume(streams->console);
    memset(streams->owes_receipt, 0, streams->head->fleet->size * sizeof *streams->owes_receipt);
    streams->fed_job = 0;
    streams->receipts_owed = 0;
    streams->input_offset = 0;
    streams->has_asked = false;
}

static void move_earlier_output(const streams_t *streams)
{
    const fleet_t *fleet = streams->head->fleet;
    earlier_t *earlier = NEW(earlier_t);
    for (size_t i = 0; i < STREAMS; i++)
        if (streams->owner->submission->console.files[i])
            strv_add(&earlier->patterns, streams->owner->submission->console.files[i]);
    for (uint32_t daemon = 0; earlier->patterns.count > 0 && daemon < fleet->size; daemon++)
        strv_add(&earlier->hosts, fleet_name(fleet, daemon));
    console_move_earlier(streams->console, earlier);
}

bool streams_check_ranks(const streams_t *streams, uint32_t size, problem_t *problem)
{
    const job_options_t *options = &streams->owner->submission->options;
    const rank_ranges_t *shown = &options->output_from;
    if (options->stdin_rank < RANK_NONE && options->stdin_rank >= size)
        return refuse(problem, "--stdin names rank %u, but the ranks are 0-%u", options->stdin_rank,
                      size - 1);
    return shown->count == 0 || shown->items[shown->count - 1].last < size ||
           refuse(problem, "--output-from names rank %u, but the ranks are 0-%u",
                  shown->items[shown->count - 1].last, size - 1);
}

void streams_connect(streams_t *streams, const running_job_t *job)
{
    job_t *description = job->description;
    stderr_notes_prune(&streams->notes, streams->head->jobs);
    if (job->number == 1 && description->numbering.restart_count == 0)
        move_earlier_output(streams);
    for (uint32_t rank = 0; rank < description->map.size; rank++) {
        for (stream_t stream = 0; stream < STREAMS; stream++) {
            origin_t origin = origin_of(job, rank, stream);
            console_prepare(streams->console, &origin);
        }
    }
    job_options_t *options = &description->options;
    options->stdin_inherited =
        options->stdin_inherited && options->stdin_rank < RANK_NONE &&
        (streams->owner->submission->restarts == 0 || streams->input_start >= 0) &&
        description->map.host[options->stdin_rank] == streams->head->fleet->launch_daemon &&
        platform_lend_stdin(streams->head->platform, description->id, streams->input);
    if (options->stdin_rank != RANK_NONE && !options->stdin_inherited) {
        streams->fed_job = description->id;
        ask_for_input(streams);
    }
    if (streams->owner->submission->restarts == 0)
        fd_close_later(&streams->input);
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

static void on_input_taken(void *context, message_t *report)
{
    streams_t *streams = context;
    take_receipt(streams, jobs_find(streams->head->jobs, report->job), report->source,
                 report->wants_more);
}

/* Takes note of output that may hold a rank's errors. Returns what the console is to show in its
 * place, or NULL for all of it. Caller unrefs. */
static bytes_t *examine_errors(streams_t *streams, const running_job_t *job, const origin_t *origin,
                               span_t data)
{
    const console_options_t *console = &streams->owner->submission->console;
    bool is_shown = !console->files_only || !console->files[origin->stream];
    stderr_notes_take(&streams->notes, job, origin->rank, data, is_shown,
                      loop_now(streams->head->loop));
    return is_shown && job->description->options.params.iof_help_aggregate
               ? repeats_remove(streams->repeats, job->description->id, origin, data)
               : NULL;
}

/* A rank whose stdout is not shown has its stderr merged here, since that is still to be shown. */
static void on_output(void *context, message_t *report)
{
    streams_t *streams = context;
    const running_job_t *job = jobs_find(streams->head->jobs, report->job);
    uint32_t rank = report->output.rank;
    span_t data = report->output.data;
    if (rank >= job->description->map.size)
        return;
    bool is_stderr = report->output.stream == STREAM_STDERR,
         merges = job->description->options.merge_stderr,
         shows_stdout = job_shows_stdout(job->description, rank);
    origin_t origin =
        origin_of(job, rank, merges && !shows_stdout ? STREAM_STDOUT : report->output.stream);
    bytes_t *abridged = NULL;
    if (!is_stderr && !shows_stdout)
        abridged = bytes_create(0);
    else if ((is_stderr || merges) && data.size > 0)
        abridged = examine_errors(streams, job, &origin, data);
    console_write(streams->console, report->job, &origin, data, abridged);
    bytes_unref(abridged);
}

const stderr_notes_t *streams_stderr_notes(const streams_t *streams)
{
    return &streams->notes;
}

/* A chunk that an earlier attempt asked for is dropped, unless this attempt awaits the same
 * offset. */
static void on_stdin(void *context, message_t *message)
{
    streams_t *streams = context;
    const running_job_t *job = jobs_find(streams->head->jobs, streams->fed_job);
    span_t chunk = message->input.data;
    if (!job || !streams->has_asked || message->input.offset != streams->input_offset)
        return;
    streams->has_asked = false;
    streams->input_offset += chunk.size;
    default_text(&streams->input_loss, message->input.loss);
    const job_t *description = job->description;
    bool to_all = description->options.stdin_rank == RANK_ALL;
    uint32_t reader = to_all ? DAEMON_ALL : description->map.host[description->options.stdin_rank];
    job_tell(job, reader, (message_t){.type = MSG_INPUT, .data = chunk});
    for (size_t i = 0; i < (to_all ? description->roster.host_count : 1); i++)
        await_receipt(streams, to_all ? description->roster.hosts[i] : reader);
    streams->input_wanted = false;
}

void streams_show_held(streams_t *streams)
{
    console_show_held(streams->console);
}

bool streams_flush(streams_t *streams)
{
    console_flush(streams->console);
    if (console_is_idle(streams->console))
        repeats_flush(streams->repeats);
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
        job_tell(job, DAEMON_ALL, (message_t){.type = MSG_CREDIT, .bytes = INT32_MAX});
    watch_trigger(streams->written);
}

streams_t *streams_create(const head_parts_t *head, const owner_t *owner, watch_t *written)
{
    static const console_handlers_t console_handlers = {
        .disposed = on_disposed, .failed = on_failed, .moved_earlier = on_moved};
    static const handler_t from_daemons[] = {{MSG_OUTPUT, on_output},
                                             {MSG_INPUT_TAKEN, on_input_taken},
                                             {0}},
                           from_mpirun[] = {{MSG_STDIN, on_stdin}, {0}};
    client_stdio_t stdio = connection_take_stdio(owner->connection);
    off_t input_start =
        owner->submission->restarts > 0 ? fd_seek_unless_stuck(stdio.input, 0, SEEK_CUR) : -1;
    streams_t *streams = NEW(streams_t);
    *streams =
        (streams_t){.head = head,
                    .owner = owner,
                    .written = written,
                    .console = console_create(head->loop, stdio.writer, &owner->submission->console,
                                              &console_handlers, streams),
                    .repeats = repeats_create(head->loop, on_repeats, streams),
                    .input = stdio.input,
                    .input_start = input_start,
                    .owes_receipt = NEW_ARRAY(bool, head->fleet->size)};
    dispatcher_add(owner->reports, from_daemons, streams);
    dispatcher_add(connection_dispatcher(owner->connection), from_mpirun, streams);
    connection_call_before_telling(owner->connection, make_way_for_notice, streams);
    return streams;
}
