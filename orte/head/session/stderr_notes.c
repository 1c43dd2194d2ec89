#include "orte/head/session/stderr_notes.h"

#include "opal/util/containers.h"
#include "opal/util/text.h"

/* Python writes a traceback in pieces, and reads source files between them. */
#define SAME_REPORT_SECONDS 2.0

enum { QUOTED_LINES = 8 };

static size_t most_unshown(uint32_t job_size)
{
    enum { IN_ALL = 16 << 20, LEAST = 160, MOST = 2048 };
    return MAX(MIN(IN_ALL / job_size, MOST), LEAST);
}

static job_notes_t *find_job(const stderr_notes_t *notes, uint32_t id)
{
    job_notes_t *job;
    DL_SEARCH_SCALAR(notes->jobs, job, id, id);
    return job;
}

static job_notes_t *find_or_add_job(stderr_notes_t *notes, const running_job_t *running)
{
    const job_t *description = running->description;
    job_notes_t *job = find_job(notes, description->id);
    if (!job) {
        job = NEW(job_notes_t);
        *job = (job_notes_t){.id = description->id,
                             .number = running->number,
                             .size = description->map.size,
                             .ranks = NEW_ARRAY(rank_notes_t, description->map.size)};
        DL_APPEND(notes->jobs, job);
    }
    return job;
}

static void note_error(rank_notes_t *rank, error_text_t error, double now)
{
    if (rank->error == SAYS_NOTHING || now - rank->time > SAME_REPORT_SECONDS) {
        rank->error = error;
        rank->time = now;
    }
    rank->error = MAX(rank->error, error);
}

static void keep_end(char **kept, span_t output, size_t most)
{
    size_t added = MIN(output.size, most), old_size = *kept ? strlen(*kept) : 0,
           old_kept = MIN(old_size, most - added);
    char *text = xcalloc(old_kept + added + 1, 1);
    if (*kept)
        memcpy(text, *kept + old_size - old_kept, old_kept);
    for (size_t i = 0; i < added; i++) {
        uint8_t byte = output.data[output.size - added + i];
        text[old_kept + i] = (char) (byte ? byte : '?');
    }
    free(*kept);
    *kept = text;
}

void stderr_notes_take(stderr_notes_t *notes, const running_job_t *job, uint32_t rank,
                       span_t output, bool is_shown, double now)
{
    error_text_t error = error_text_classify(output);
    if (error == SAYS_NOTHING && is_shown)
        return;
    rank_notes_t *own = &find_or_add_job(notes, job)->ranks[rank];
    own->host = job->description->map.host[rank];
    if (error != SAYS_NOTHING)
        note_error(own, error, now);
    if (!is_shown)
        keep_end(&own->unshown, output, most_unshown(job->description->map.size));
}

rank_notes_t stderr_notes_find(const stderr_notes_t *notes, proc_t proc)
{
    const job_notes_t *job = find_job(notes, proc.job);
    return job && proc.rank < job->size ? job->ranks[proc.rank] : (rank_notes_t){0};
}

char *stderr_notes_quote(const stderr_notes_t *notes, proc_t proc)
{
    const char *unshown = stderr_notes_find(notes, proc).unshown;
    strv_t lines = strv_split(unshown ? unshown : "", "\r\n");
    draft_t draft;
    FILE *out = lines.count > 0 ? draft_open(&draft) : NULL;
    for (size_t i = lines.count - MIN(lines.count, QUOTED_LINES); i < lines.count; i++)
        fprintf(out, "\n    %s", lines.items[i]);
    strv_clear(&lines);
    return out ? draft_close(&draft) : NULL;
}

void stderr_notes_prune(stderr_notes_t *notes, const jobs_t *jobs)
{
    job_notes_t *job, *next;
    DL_FOREACH_SAFE (notes->jobs, job, next) {
        if (jobs && jobs_find(jobs, job->id))
            continue;
        DL_DELETE(notes->jobs, job);
        for (uint32_t rank = 0; rank < job->size; rank++)
            free(job->ranks[rank].unshown);
        free(job->ranks);
        free(job);
    }
}
