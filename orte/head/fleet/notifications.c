#include "orte/head/fleet/notifications.h"

/* A session is one mpirun's job and all that it spawns. */
void notification_relay(const head_parts_t *head, const running_job_t *job,
                        const message_t *request)
{
    notification_t event = request->notification;
    proc_t *targets = NULL;
    size_t count = 0;
    if (event.range != RANGE_LISTED) {
        FOR_EACH_RUNNING (other, head->jobs, event.range == RANGE_SESSION ? job->owner : NULL)
            *APPEND(targets, count) = (proc_t){other->description->id, RANK_ALL};
        event.range = RANGE_LISTED;
        event.targets = targets;
        event.target_count = count;
    }
    job_tell(job, DAEMON_ALL, (message_t){MSG_EVENT, .notification = event});
    overlay_reply(head->overlay, (requester_t){request->source, request->request},
                  &(reply_t){.status = REPLY_OK});
    free(targets);
}
