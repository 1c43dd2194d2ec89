#include "orte/head/fleet/notifications.h"

/* A session is one mpirun's job and all that it spawns. */
static void on_notify(void *context, message_t *request)
{
    const head_parts_t *head = context;
    const running_job_t *job = jobs_find(head->jobs, request->job);
    if (!job) {
        overlay_reply(head->overlay, requester_of(request), &(reply_t){.status = REPLY_FAILED});
        return;
    }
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
    job_tell(job, DAEMON_ALL, (message_t){.type = MSG_EVENT, .notification = event});
    overlay_reply(head->overlay, requester_of(request), &(reply_t){.status = REPLY_OK});
    free(targets);
}

void notifications_listen(head_parts_t *head)
{
    static const handler_t messages[] = {{MSG_NOTIFY, on_notify}, {0}};
    overlay_listen(head->overlay, messages, head);
}
