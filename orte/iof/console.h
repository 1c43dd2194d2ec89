/* One mpirun's stdout and stderr: tags the ranks' lines, and never lets two share one.
 *
 * Once part of a rank's line has been shown, other ranks' output waits until it ends the line. If
 * it takes too long, the line is ended for it. With --output fold, iof/folded_output.h has the
 * rules instead. Loop thread only.
 */
#pragma once

#include "opal/util/problem.h"
#include "opal/util/wire.h"
#include "orte/iof/label.h"
#include "orte/iof/writer.h"

typedef struct console console_t;

/* None may destroy the console. */
typedef struct {
    /* Output has been written, or dropped. */
    void (*disposed)(void *context, uint32_t job, uint32_t daemon, size_t cost);
    void (*failed)(void *context, const problem_t *problem);
    void (*moved_earlier)(void *context, const char *folder);
} console_handlers_t;

/* Takes the writer; borrows the options. */
console_t *console_create(loop_t *loop, writer_t *writer, const console_options_t *options,
                          const console_handlers_t *handlers, void *context);
void console_destroy(console_t *console);

/* For the launch, when the writer gets its thread. Takes `earlier`, whose files are moved
 * before anything that is asked for later. */
void console_move_earlier(console_t *console, earlier_t *earlier);
/* Makes the files for this rank and stream, if there are to be any. */
void console_prepare(console_t *console, const origin_t *origin);

/* No data means that the stream has ended in the middle of a line. `abridged` is shown in place of
 * the data, unless it is NULL; a file still gets the data. */
void console_write(console_t *console, uint32_t job, const origin_t *origin, span_t data,
                   bytes_t *abridged);

/* Prints text of our own, untagged. */
void console_print(console_t *console, stream_t stream, const char *text);

/* Another process is about to print on stderr. Returns whether it must first end a rank's line.
 * Its write may come after our next one, so we still put a newline before any more output. */
bool console_interrupt_line(console_t *console);

/* Shows the lines that --output fold is holding. */
void console_show_held(console_t *console);
/* No more is coming, so no output need wait for the end of a line. */
void console_flush(console_t *console);
/* More is coming after all. */
void console_resume(console_t *console);
bool console_is_idle(const console_t *console);

/* Drops whatever is still to be written, now and from now on. */
void console_discard(console_t *console);
