/* Stands in for mpirun and for `rollcall`, and for whoever reads their output. */
#include "test/simulation/world.h"

typedef struct pending_write {
    write_t write;
    struct pending_write *prev, *next;
} pending_write_t;

typedef struct {
    writer_t base;
    mpirun_t *mpirun;
    watch_t *timer;
    pending_write_t *queue;
    size_t held; /* bytes */
} reader_t;

static void free_write(pending_write_t *pending)
{
    bytes_unref(pending->write.data.owner);
    free(pending->write.path);
    free(pending);
}

static void on_read(void *context)
{
    reader_t *reader = context;
    pending_write_t *first = reader->queue;
    DL_DELETE(reader->queue, first);
    if (reader->queue)
        timer_set(reader->timer, reader->mpirun->write_seconds);
    span_t data = first->write.data;
    reader->held -= data.size;
    reader->mpirun->lines_read +=
        data.size > 0 && data.data[data.size - 1] == '\n'; /* a write has one line at most */
    reader->base.written(reader->base.context, &first->write, 0);
    free_write(first);
}

static void add_write(writer_t *base, const write_t *write)
{
    reader_t *reader = (reader_t *) base;
    pending_write_t *pending = xmemdup(&(pending_write_t){.write = *write}, sizeof *pending);
    bytes_ref(write->data.owner);
    reader->held += write->data.size;
    reader->mpirun->most_held = MAX(reader->mpirun->most_held, reader->held);
    if (!reader->queue)
        timer_set(reader->timer, reader->mpirun->write_seconds);
    DL_APPEND(reader->queue, pending);
}

static bool is_idle(const writer_t *base)
{
    return !((const reader_t *) base)->queue;
}

static void destroy_reader(writer_t *base)
{
    reader_t *reader = (reader_t *) base;
    pending_write_t *pending, *next;
    DL_FOREACH_SAFE (reader->queue, pending, next)
        free_write(pending);
    watch_destroy(reader->timer);
    free(reader);
}

void mpirun_kill(mpirun_t *mpirun)
{
    link_destroy(mpirun->link);
    mpirun->link = NULL;
}

static void on_message(void *context, message_t *message)
{
    mpirun_t *mpirun = context;
    if (message->type == MSG_NOTICE) {
        strv_add(&mpirun->notices, message->text);
    } else if (message->type == MSG_WANT_STDIN) {
        link_send(
            mpirun->link,
            &(message_t){.type = MSG_STDIN,
                         .input = {.offset = message->input.offset,
                                   .data = span_of_text(mpirun->input_chunks > 0 ? "input" : "")}});
        mpirun->input_chunks -= mpirun->input_chunks > 0;
    } else if (message->type == MSG_FINISHED) {
        mpirun->status = message->finished.status;
        mpirun->report = xasprintf("%.*s", (int) message->finished.output.size,
                                   (const char *) message->finished.output.data);
        mpirun_kill(mpirun);
    }
}

static void on_closed(void *mpirun, const char *why)
{
    mpirun_kill(mpirun);
}

mpirun_t *mpirun_ask(world_t *world, const message_t *request)
{
    static const link_handlers_t handlers = {.message = on_message, .closed = on_closed};
    mpirun_t *mpirun =
        xmemdup(&(mpirun_t){.world = world, .input_chunks = 3, .status = -1}, sizeof *mpirun);
    DL_APPEND(world->clients, mpirun);
    world->client_count++;
    if (!world->is_admitting)
        return mpirun;
    process_clock_t *head_clock = &world->hosts[DAEMON_HEAD].clock;
    link_t *links[2];
    cable_release(cable_create(&world->outside, head_clock, links, NULL, false));
    reader_t *reader = NEW(reader_t);
    *reader = (reader_t){.base = {.add = add_write, .is_idle = is_idle, .destroy = destroy_reader},
                         .mpirun = mpirun,
                         .timer = watch_timer(head_clock->loop, on_read, reader)};
    head_admit(world->head, links[1], (client_stdio_t){&reader->base, -1});
    link_listen(mpirun->link = links[0], SIZE_MAX, &handlers, mpirun);
    link_send(mpirun->link, request);
    return mpirun;
}

/* The umask carries the client's number to its ranks, and to those that they spawn. */
mpirun_t *mpirun_start(world_t *world, const char *hosts, const char *script,
                       const submission_t *options)
{
    submission_t submission = options ? *options : (submission_t){0};
    segment_t segment = {.count = submission.spec.segments ? submission.spec.segments->count : 0,
                         .bind_to = xstrdup(submission.spec.hwthread_cpus ? "hwthread" : "none")};
    strv_t words = strv_split(script, " ");
    strv_add(&segment.program.argv, "program");
    strv_extend(&segment.program.argv, words.items);
    strv_clear(&words);
    if (hosts)
        hosts_add_list(&segment.hosts, hosts, "-H", &(problem_t){0});
    submission.spec.segments = &segment;
    submission.spec.segment_count = 1;
    submission.options.umask = world->client_count;
    submission.options.params.odls_base_sigkill_timeout =
        world->fleet.params.odls_base_sigkill_timeout;
    submission.options.params.errmgr_abort_on_nonzero_status |=
        !submission.options.params.errmgr_abort_on_nonzero_status_is_set;
    submission.options.params.errmgr_save_timeout = 60;
    submission.options.params.errmgr_host_failures = 2;
    submission.options.params.errmgr_restart_backoff = 30;
    submission.options.params.errmgr_warn_after = world->fleet.params.errmgr_warn_after;
    mpirun_t *mpirun =
        mpirun_ask(world, &(message_t){.type = MSG_SUBMIT, .submit.submission = &submission});
    segment_clear(&segment);
    return mpirun;
}

mpirun_t *mpirun_of(const world_t *world, const job_t *job)
{
    static mpirun_t nobody;
    mpirun_t *mpirun = world->clients;
    for (uint32_t i = 0; mpirun && i < job->options.umask; i++)
        mpirun = mpirun->next;
    return mpirun ? mpirun : &nobody;
}

void mpirun_signal(mpirun_t *mpirun, message_type_t type, int number)
{
    link_send(mpirun->link, &(message_t){.type = type, .signal = number});
}

bool mpirun_has_said(const mpirun_t *mpirun, const char *words)
{
    for (size_t i = 0; i < mpirun->notices.count; i++)
        if (strstr(mpirun->notices.items[i], words))
            return true;
    return false;
}

void mpirun_destroy(mpirun_t *mpirun)
{
    link_destroy(mpirun->link);
    strv_clear(&mpirun->notices);
    free(mpirun->report);
    free(mpirun->ranks);
    free(mpirun);
}
