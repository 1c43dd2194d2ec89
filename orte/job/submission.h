/* All that mpirun tells a head about the job that it wants run. */
#pragma once

#include "orte/job/job.h"

typedef enum { STREAM_STDOUT, STREAM_STDERR, STREAMS } stream_t;

/* The texts are patterns as in iof/label.h, or NULL. */
typedef struct {
    char *tag;
    char *files[STREAMS];
    bool files_only; /* what goes to a file is not printed as well */
    bool folds;
    double fold_delay;
} console_options_t;

typedef enum { SHOW_NOTHING, SHOW_TABLE, SHOW_JSON, SHOW_KINDS } show_t;

typedef struct {
    job_spec_t spec;
    job_options_t options;
    console_options_t console;
    features_t features;
    strv_t env;       /* all of mpirun's, for ranks on the launch host */
    strv_t forwarded; /* the part of it that other hosts get unasked */

    uint32_t universe_size; /* 0 for all the slots */
    uint32_t restarts;      /* at most */
    show_t show_map;
    bool dry_run;
    bool timing, summary;
    char *name; /* or NULL */

    char *scheduler_job; /* the id of the one that mpirun is in, or NULL */
    double timeout;      /* 0 for none */

    double began; /* by monotonic_seconds() */
    uint32_t pid;
} submission_t;

void code_submission(codec_t *codec, submission_t *submission);
void submission_clear(submission_t *submission);
