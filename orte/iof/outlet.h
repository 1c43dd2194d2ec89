/* Where one job's output leaves a host, and the daemon's half of the credit that iof.h describes.
 * A piece may be sent while any credit is left, so a host overdraws its window by one piece. */
#pragma once

#include "opal/util/bounds.h"
#include "orte/iof/iof.h"
#include "orte/job/job.h"
#include "orte/overlay/overlay.h"

typedef struct {
    overlay_t *overlay;
    uint32_t job;
    int64_t credit;
    bool is_abandoned; /* output is dropped, and costs nothing */
} outlet_t;

static inline outlet_t outlet_for(overlay_t *overlay, const job_t *job)
{
    return (outlet_t){.overlay = overlay,
                      .job = job->id,
                      .credit = (int64_t) output_window(job->roster.host_count)};
}

/* The rest of a line may overdraw the credit further: the head holds other ranks' output back until
 * that line ends, so their credit may not return before then. */
static inline bool outlet_is_open(const outlet_t *outlet, bool is_mid_line)
{
    return outlet->is_abandoned || outlet->credit > (is_mid_line ? -(int64_t) MAX_LINE_BYTES : 0);
}

static inline void outlet_send(outlet_t *outlet, uint32_t rank, stream_t stream, span_t data)
{
    if (outlet->is_abandoned)
        return;
    outlet->credit -= (int64_t) output_cost(data.size);
    overlay_tell_head(outlet->overlay,
                      &(message_t){.type = MSG_OUTPUT,
                                   .job = outlet->job,
                                   .output = {.rank = rank, .stream = stream, .data = data}});
}

/* True if writers may have been waiting for this credit. */
static inline bool outlet_grant(outlet_t *outlet, size_t credit)
{
    bool was_closed = !outlet_is_open(outlet, false);
    outlet->credit += (int64_t) credit;
    return was_closed;
}
