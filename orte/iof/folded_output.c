#include "orte/iof/folded_output.h"

#include <math.h>

#include "opal/util/text.h"
#include "orte/iof/fold.h"

/* Enough for one line from each of 100,000 ranks. */
enum { MOST_HELD_BYTES = 32 << 20 };

/* The line that a screen is in the middle of. */
typedef struct {
    char *ranks;         /* NULL at the start of a line */
    uint32_t job_number; /* 0 once the line has been interrupted */
    stream_t stream;
} open_line_t;

struct folded_output {
    loop_t *loop;
    writer_t *writer;
    const console_options_t *options;
    fold_t *fold;
    watch_t *next_due;
    open_line_t open_lines[STREAMS];
    packer_t batch; /* a write for each line would cost more than the line */
    stream_t batch_stream;
};

static void write_batch(folded_output_t *output)
{
    if (!output->batch.bytes)
        return;
    bytes_t *batch = packer_finish(&output->batch);
    output->writer->add(output->writer,
                        &(write_t){.stream = output->batch_stream, .data = span_of(batch)});
    bytes_unref(batch);
}

static void append(folded_output_t *output, stream_t stream, span_t text)
{
    if (stream != output->batch_stream)
        write_batch(output);
    output->batch_stream = stream;
    pack_raw(&output->batch, text.data, text.size);
}

static open_line_t *open_line_of(folded_output_t *output, stream_t stream)
{
    return &output->open_lines[output->writer->has_one_screen ? 0 : stream];
}

static void end_open_line(folded_output_t *output, stream_t stream)
{
    open_line_t *open = open_line_of(output, stream);
    if (open->ranks)
        append(output, stream, span_of_text("\n"));
    replace_text(&open->ranks, NULL);
}

/* The ranks take the rank's place in the user's tag, or else come before the tag. */
static void start_line(folded_output_t *output, const folded_line_t *line, const char *ranks)
{
    const char *tag = output->options->tag ? output->options->tag : "";
    const char *own = label_has_field(tag, "rR") ? ""
                      : line->job_number > 1     ? "[job %j: %r] "
                                                 : "[%r] ";
    origin_t origin = {.job_number = line->job_number, .stream = line->stream, .ranks = ranks};
    char *pattern = xasprintf("%s%s", own, tag), *start = label_expand(pattern, &origin);
    end_open_line(output, line->stream);
    append(output, line->stream, span_of_text(start));
    free(start);
    free(pattern);
}

static void print_line(void *context, const folded_line_t *line)
{
    folded_output_t *output = context;
    open_line_t *open = open_line_of(output, line->stream);
    char *ranks = ids_compress_all(line->ranks.items, line->ranks.count);
    bool continues = open->ranks && same_text(open->ranks, ranks) &&
                     open->job_number == line->job_number && open->stream == line->stream;
    if (!continues)
        start_line(output, line, ranks);
    append(output, line->stream, line->text);
    replace_text(&open->ranks, line->text.data[line->text.size - 1] == '\n' ? NULL : ranks);
    open->job_number = line->job_number;
    open->stream = line->stream;
    free(ranks);
}

static void print_due(void *context)
{
    folded_output_t *output = context;
    double now = loop_now(output->loop), next = fold_print_due(output->fold, now);
    write_batch(output);
    if (next < INFINITY && !timer_is_set(output->next_due))
        timer_set(output->next_due, next - now);
}

void folded_output_add(folded_output_t *output, const origin_t *origin, span_t data)
{
    fold_add(output->fold, origin, data, loop_now(output->loop));
    print_due(output);
}

void folded_output_print(folded_output_t *output, stream_t stream, const char *text)
{
    end_open_line(output, stream);
    append(output, stream, span_of_text(text));
    write_batch(output);
}

bool folded_output_interrupt_line(folded_output_t *output)
{
    open_line_t *open = open_line_of(output, STREAM_STDERR);
    bool is_ranks_line = open->ranks && open->job_number != 0;
    open->job_number = 0;
    return is_ranks_line;
}

void folded_output_flush(folded_output_t *output)
{
    fold_print_due(output->fold, INFINITY);
    write_batch(output);
}

folded_output_t *folded_output_create(loop_t *loop, writer_t *writer,
                                      const console_options_t *options)
{
    folded_output_t *output = NEW(folded_output_t);
    *output =
        (folded_output_t){.loop = loop,
                          .writer = writer,
                          .options = options,
                          .fold = fold_create(&(fold_settings_t){.delay = options->fold_delay,
                                                                 .most_bytes = MOST_HELD_BYTES,
                                                                 .print = print_line,
                                                                 .context = output}),
                          .next_due = watch_timer(loop, print_due, output)};
    return output;
}

void folded_output_destroy(folded_output_t *output)
{
    if (!output)
        return;
    fold_destroy(output->fold);
    watch_destroy(output->next_due);
    for (size_t i = 0; i < STREAMS; i++)
        free(output->open_lines[i].ranks);
    free(output);
}
