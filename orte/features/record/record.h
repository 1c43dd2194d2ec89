/* --record, record_file and --summary: how a job has ended, and what its ranks have used. The head
 * makes the record, and mpirun writes it, as writing may block and can fail. */
#pragma once

#include "orte/proto/message.h"
#include "orte/runtime/features.h"

typedef struct {

    char *path, *site_path; /* absolute, or NULL: of --record, and of record_file */
    struct {
        strv_t *items; /* each segment's */
        size_t count;
    } commands;
    /* These two are mpirun's own. */
    char *pattern; /* as --record has it */
    char *text;    /* from the head */
} record_options_t;

extern const feature_t record_feature;

/* How a rank has ended, and what it has used. */
typedef struct {
    uint32_t rank;
    int wait_status;
    double cpu_seconds;
    uint64_t max_rss_kb;
} account_t;

typedef struct {
    account_t *items; /* of one host's ranks */
    size_t count;
} host_accounts_t;

#define RECORD_MESSAGES(ROW)                                                                       \
    ROW(MSG_ACCOUNTS, TO_SESSION, code_accounts)                                                   \
    ROW(MSG_RECORD, UNNUMBERED, code_text_body) /* to mpirun */
RECORD_MESSAGES(DECLARE_MESSAGE)

/* NULL if the feature is off. */
static inline record_options_t *record_options(const submission_t *submission)
{
    return features_find(&submission->features, &record_feature);
}

static inline bool record_is_wanted(const submission_t *submission)
{
    const record_options_t *options = record_options(submission);
    return options && (options->path || options->site_path);
}
