/* The console's text under --output fold: each line starts with the ranks that wrote it.
 *
 * No output waits for the end of a line. An unfinished line is continued if the same ranks write
 * next, and otherwise ended. Loop thread only. */
#pragma once

#include "orte/iof/label.h"
#include "orte/iof/writer.h"

typedef struct folded_output folded_output_t;

/* Borrows the writer and the options. */
folded_output_t *folded_output_create(loop_t *loop, writer_t *writer,
                                      const console_options_t *options);
/* Drops what is held. NULL is ignored. */
void folded_output_destroy(folded_output_t *output);

/* Whatever need not be held has been given to the writer when this returns. */
void folded_output_add(folded_output_t *output, const origin_t *origin, span_t data);
/* Whole lines of our own, which get no ranks. */
void folded_output_print(folded_output_t *output, stream_t stream, const char *text);
/* As console_interrupt_line. */
bool folded_output_interrupt_line(folded_output_t *output);
/* Gives the writer all that is held. */
void folded_output_flush(folded_output_t *output);
