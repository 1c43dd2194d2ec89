#include "orte/iof/console.h"

#include <errno.h>
#include <signal.h>

#include "opal/sys/children.h"
#include "opal/util/containers.h"
#include "opal/util/loop.h"
#include "opal/util/text.h"
#include "orte/iof/folded_output.h"

/* How long others wait for an unfinished line, and for a progress bar. */
#define LINE_PATIENCE 1.5
#define BAR_PATIENCE 0.1

typedef struct piece {
    uint32_t job;
    origin_t origin;
    span_t data;
    size_t cost;
    struct piece *prev, *next;
} piece_t;

typedef struct {
    uint32_t job, rank, stream;
} stream_id_t;

typedef struct {
    stream_id_t stream_id;
    UT_hash_handle hh;
} mark_t;

/* A file as it is written: stdout, stderr, or both if they are the same. */
typedef struct {
    console_t *console;
    bool mid_line;
    stream_id_t stream_id; /* of that line; its job is 0 if the line is no rank's to continue */
    double reserved_until;
    piece_t *waiting;
    watch_t *patience;
} screen_t;

struct console {
    loop_t *loop;
    const console_options_t *options;
    const console_handlers_t *handlers;
    void *context;
    writer_t *writer;        /* NULL once output is discarded */
    folded_output_t *folded; /* if not NULL, it takes the place of the screens */
    screen_t screens[STREAMS];
    bool shared_screen;
    mark_t *mid_line_files;
    mark_t *cut_off; /* streams that have used up their time for the line that they are on */
    bool flushing;
};

static stream_id_t stream_id_of(const piece_t *piece)
{
    return (stream_id_t){
        .job = piece->job, .rank = piece->origin.rank, .stream = piece->origin.stream};
}

static bool ends_line(span_t data)
{
    return data.size == 0 || data.data[data.size - 1] == '\n';
}

/* Sets whether the stream is in the set, and returns whether it was. */
static bool exchange_mark(mark_t **set, stream_id_t stream_id, bool marked)
{
    mark_t *mark;
    HASH_FIND(hh, *set, &stream_id, sizeof stream_id, mark);
    if (mark && !marked) {
        HASH_DEL(*set, mark);
        free(mark);
        return true;
    }
    if (!mark && marked) {
        mark_t *added = NEW(mark_t);
        added->stream_id = stream_id;
        HASH_ADD(hh, *set, stream_id, sizeof stream_id, added);
    }
    return mark != NULL;
}

static bytes_t *add_tags(const char *pattern, const piece_t *piece, bool mid_line)
{
    char *tag = label_expand(pattern, &piece->origin);
    packer_t tagged = {0};
    for (unpacker_t in = {.rest = piece->data}; in.rest.size > 0; mid_line = false) {
        span_t line = unpack_line(&in);
        pack_raw(&tagged, tag, mid_line ? 0 : strlen(tag));
        pack_raw(&tagged, line.data, line.size);
    }
    free(tag);
    return packer_finish(&tagged);
}

static void emit(console_t *console, write_t write, const piece_t *piece, bool mid_line)
{
    bytes_t *tagged = console->options->tag && piece->job
                          ? add_tags(console->options->tag, piece, mid_line)
                          : NULL;
    write.data = tagged ? span_of(tagged) : piece->data;
    console->writer->add(console->writer, &write);
    bytes_unref(tagged);
}

static write_t receipt_for(const piece_t *piece)
{
    return (write_t){
        .stream = STREAMS, .job = piece->job, .daemon = piece->origin.daemon, .cost = piece->cost};
}

/* A rank's own two streams mix as they would without us, unless tags must tell them apart. */
static bool continues_line(const screen_t *screen, const piece_t *piece)
{
    return screen->mid_line && screen->stream_id.job == piece->job &&
           screen->stream_id.rank == piece->origin.rank &&
           (screen->stream_id.stream == piece->origin.stream || !screen->console->options->tag);
}

static bool must_wait(const screen_t *screen, const piece_t *piece, double now)
{
    bool is_same_rank =
        screen->stream_id.job == piece->job && screen->stream_id.rank == piece->origin.rank;
    return screen->mid_line && !is_same_rank && now < screen->reserved_until &&
           !screen->console->flushing;
}

static void reserve_line(screen_t *screen, const piece_t *piece, bool is_new_line)
{
    bool is_cut_off = exchange_mark(&screen->console->cut_off, stream_id_of(piece), false) &&
                      !memchr(piece->data.data, '\n', piece->data.size);
    if (is_cut_off)
        screen->reserved_until = 0;
    else if (memchr(piece->data.data, '\r', piece->data.size))
        screen->reserved_until = is_new_line ? loop_now(screen->console->loop) + BAR_PATIENCE
                                             : MIN(screen->reserved_until,
                                                   loop_now(screen->console->loop) + BAR_PATIENCE);
    else if (is_new_line)
        screen->reserved_until = loop_now(screen->console->loop) + LINE_PATIENCE;
}

static void show(screen_t *screen, const piece_t *piece)
{
    console_t *console = screen->console;
    write_t write = receipt_for(piece);
    bool continues = continues_line(screen, piece);
    if (piece->data.size == 0) {
        screen->reserved_until = continues ? 0 : screen->reserved_until;
        console->writer->add(console->writer, &write);
        return;
    }
    write.stream = piece->origin.stream;
    if (screen->mid_line && !continues) {
        console->writer->add(console->writer,
                             &(write_t){.stream = write.stream,
                                        .data = {.data = (const uint8_t *) "\n", .size = 1}});
        exchange_mark(&console->cut_off, screen->stream_id, true);
    }
    emit(console, write, piece, continues);
    reserve_line(screen, piece,
                 !continues ||
                     (!ends_line(piece->data) && memchr(piece->data.data, '\n', piece->data.size)));
    screen->mid_line = !ends_line(piece->data);
    screen->stream_id = stream_id_of(piece);
}

static void drop(screen_t *screen, piece_t *piece)
{
    DL_DELETE(screen->waiting, piece);
    bytes_unref(piece->data.owner);
    free(piece);
}

/* The first piece that may be shown is also the first of its rank, so each rank's order is kept. */
static void show_waiting(void *context)
{
    screen_t *screen = context;
    double now = loop_now(screen->console->loop);
    for (piece_t *piece = screen->waiting; piece;) {
        if (must_wait(screen, piece, now)) {
            piece = piece->next;
            continue;
        }
        show(screen, piece);
        drop(screen, piece);
        piece = screen->waiting;
    }
    if (screen->waiting)
        timer_set(screen->patience,
                  MAX(screen->reserved_until - loop_now(screen->console->loop), 0) + 0.001);
}

static screen_t *screen_of(console_t *console, stream_t stream)
{
    return &console->screens[console->shared_screen ? 0 : stream];
}

static void put_on_screen(console_t *console, const piece_t *piece)
{
    screen_t *screen = screen_of(console, piece->origin.stream);
    piece_t *copy = xmemdup(piece, sizeof *piece);
    bytes_ref(copy->data.owner);
    DL_APPEND(screen->waiting, copy);
    if (!must_wait(screen, copy, loop_now(screen->console->loop)) ||
        !timer_is_set(screen->patience))
        show_waiting(screen);
}

/* The credit returns once all that has been printed so far is written, and does not wait for the
 * lines that are held. So a slow reader still slows the ranks, and a rank is never kept from
 * writing a line that the fold is waiting for. */
static void put_in_fold(const console_t *console, const piece_t *piece)
{
    write_t receipt = receipt_for(piece);
    folded_output_add(console->folded, &piece->origin, piece->data);
    console->writer->add(console->writer, &receipt);
}

void console_write(console_t *console, uint32_t job, const origin_t *origin, span_t data,
                   bytes_t *abridged)
{
    piece_t piece = {.job = job, .origin = *origin, .data = data, .cost = output_cost(data.size)};
    const char *file = console->options->files[origin->stream];
    bool is_shown = !(file && console->options->files_only) && !(abridged && abridged->size == 0);
    if (!console->writer || (!file && !is_shown)) {
        console->handlers->disposed(console->context, job, origin->daemon, piece.cost);
        return;
    }
    if (file) {
        write_t write = is_shown ? (write_t){0} : receipt_for(&piece);
        write.path = label_expand(file, origin);
        write.restart_count = origin->restart_count;
        emit(console, write, &piece,
             exchange_mark(&console->mid_line_files, stream_id_of(&piece), !ends_line(data)));
    }
    piece.data = abridged ? span_of(abridged) : data;
    if (is_shown && console->folded)
        put_in_fold(console, &piece);
    else if (is_shown)
        put_on_screen(console, &piece);
}

void console_move_earlier(console_t *console, earlier_t *earlier)
{
    if (console->writer) /* a job that has begun must not fail later for want of a thread */
        console->writer->add(console->writer, &(write_t){.stream = STREAM_STDOUT});
    if (console->writer && earlier->patterns.count > 0)
        console->writer->add(console->writer, &(write_t){.earlier = earlier});
    else
        earlier_destroy(earlier);
}

void console_prepare(console_t *console, const origin_t *origin)
{
    const char *file = console->options->files[origin->stream];
    bool is_own = file && (origin->job_number == 1 || strstr(file, "%j") || strstr(file, "%g"));
    if (is_own && console->writer)
        console->writer->add(console->writer, &(write_t){.path = label_expand(file, origin),
                                                         .restart_count = origin->restart_count,
                                                         .fresh = true});
}

void console_print(console_t *console, stream_t stream, const char *text)
{
    bytes_t *bytes = bytes_copy(text, strlen(text));
    if (console->folded)
        folded_output_print(console->folded, stream, text);
    else if (console->writer)
        put_on_screen(console, &(piece_t){.origin.stream = stream, .data = span_of(bytes)});
    bytes_unref(bytes);
}

bool console_interrupt_line(console_t *console)
{
    if (console->folded)
        return folded_output_interrupt_line(console->folded);
    screen_t *screen = screen_of(console, STREAM_STDERR);
    bool is_ranks_line = screen->mid_line && screen->stream_id.job != 0;
    screen->stream_id = (stream_id_t){0};
    screen->reserved_until = 0;
    return is_ranks_line;
}

static void on_written(void *context, const write_t *write, int error)
{
    console_t *console = context;
    const char *name = write->path                      ? write->path
                       : write->stream == STREAM_STDOUT ? "stdout"
                                                        : "stderr";
    problem_t problem;
    if (error == EEXIST && write->earlier)
        problem = write->earlier->problem;
    else if (error == EPIPE)
        problem_set(&problem, STATUS_SIGNAL_BASE + SIGPIPE, "the reader of %s has gone away", name);
    else if (error)
        problem_set(&problem, STATUS_RUNTIME, "cannot write the job's output to %s: %s", name,
                    child_error_text(error));
    if (error)
        console->handlers->failed(console->context, &problem);
    for (size_t i = 0; write->earlier && i < write->earlier->folders.count; i++)
        console->handlers->moved_earlier(console->context, write->earlier->folders.items[i]);
    console->handlers->disposed(console->context, write->job, write->daemon, write->cost);
}

void console_show_held(console_t *console)
{
    if (console->folded)
        folded_output_flush(console->folded);
}

void console_flush(console_t *console)
{
    console_show_held(console);
    console->flushing = true;
    for (size_t i = 0; i < STREAMS; i++)
        show_waiting(&console->screens[i]);
}

void console_resume(console_t *console)
{
    console->flushing = false;
}

bool console_is_idle(const console_t *console)
{
    return !console->writer || (console->writer->is_idle(console->writer) &&
                                !console->screens[0].waiting && !console->screens[1].waiting);
}

void console_discard(console_t *console)
{
    for (screen_t *screen = console->screens; screen < console->screens + STREAMS; screen++)
        while (screen->waiting)
            drop(screen, screen->waiting);
    folded_output_destroy(console->folded);
    console->folded = NULL;
    if (console->writer)
        console->writer->destroy(console->writer);
    console->writer = NULL;
}

console_t *console_create(loop_t *loop, writer_t *writer, const console_options_t *options,
                          const console_handlers_t *handlers, void *context)
{
    console_t *console = NEW(console_t);
    *console =
        (console_t){.loop = loop,
                    .options = options,
                    .handlers = handlers,
                    .context = context,
                    .writer = writer,
                    .folded = options->folds ? folded_output_create(loop, writer, options) : NULL,
                    .shared_screen = writer->has_one_screen};
    writer->written = on_written;
    writer->context = console;
    for (screen_t *screen = console->screens; screen < console->screens + STREAMS; screen++)
        *screen =
            (screen_t){.console = console, .patience = watch_timer(loop, show_waiting, screen)};
    return console;
}

void console_destroy(console_t *console)
{
    if (!console)
        return;
    console_discard(console);
    for (size_t i = 0; i < STREAMS; i++)
        watch_destroy(console->screens[i].patience);
    HASH_DESTROY(console->mid_line_files, free);
    HASH_DESTROY(console->cut_off, free);
    free(console);
}
