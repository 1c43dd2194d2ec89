/* Holds the ranks' lines for a while, so that a line that several ranks write is printed once.
 *
 * Every line is printed, and those of one rank and stream in the order in which they were added.
 * The work for each line does not depend on how much is held, but for sorting its ranks. This
 * module has no clock and writes nothing: iof/folded_output.h does that. */
#pragma once

#include "opal/util/idset.h"
#include "orte/iof/label.h"

typedef struct fold fold_t;

typedef struct {
    uint32_t job_number;
    stream_t stream;
    idset_t ranks; /* rising */
    span_t text;   /* lacks a newline if the ranks had not finished the line in time */
} folded_line_t;

typedef struct {
    double delay;      /* the longest that a line is held */
    size_t most_bytes; /* of memory; beyond that, the oldest lines are printed early */
    /* Borrows the line, and may not call the fold. */
    void (*print)(void *context, const folded_line_t *line);
    void *context;
} fold_settings_t;

fold_t *fold_create(const fold_settings_t *settings);
/* Drops what is held. */
void fold_destroy(fold_t *fold);

/* A line that all of the origin's `shown_ranks` have written is printed at once. */
void fold_add(fold_t *fold, const origin_t *origin, span_t output, double now);

/* Prints the lines that are due by `now`, which may be INFINITY. Returns when the next line is due,
 * or INFINITY if none is held. */
double fold_print_due(fold_t *fold, double now);

size_t fold_held_bytes(const fold_t *fold);
