/* What this server's own ranks have committed, in the form that answers another server's
 * `direct_modex`. Loop thread only. */
#pragma once

#include "orte/pmi/archive.h"
#include "orte/proto/requests.h"

/* Replies with a rank's data once it has committed some. */
void commits_serve(proc_t owner, replier_t replier);

/* Whose data a gathering asks for, and what it makes of that. */
typedef struct {
    bool (*includes)(proc_t owner); /* NULL for all */
    void (*write)(archive_writer_t *writer, proc_t owner, span_t data);
} selection_t;

/* Replies with the archive segments that the selection writes for what the ranks have committed so
 * far. The procs are of one job, and those on other hosts are passed over. Replies come in the
 * order of the calls. */
void commits_gather(const proc_t *procs, size_t count, const selection_t *selection,
                    replier_t replier);

/* A libpmix that has been given a rank's data never asks for those keys again. This tells whether
 * one on another host may so be holding a value that a rank of the job has since replaced. */
bool commits_may_be_outdated(uint32_t job);
/* For when libpmix has handed out the data itself, so that we cannot tell what it has sent. */
void commits_assume_outdated(uint32_t job);

void commits_forget_job(uint32_t job);
