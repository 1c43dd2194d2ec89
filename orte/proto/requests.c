#include "orte/proto/requests.h"

#include "opal/util/containers.h"

typedef struct {
    uint32_t number, peer, job;
    replier_t replier;
    UT_hash_handle hh;
} pending_t;

struct requests {
    pending_t *open;
    uint32_t last;
};

requests_t *requests_create(void)
{
    return NEW(requests_t);
}

uint32_t requests_add(requests_t *requests, uint32_t peer, uint32_t job, replier_t replier)
{
    pending_t *pending = NEW(pending_t);
    *pending =
        (pending_t){.number = ++requests->last, .peer = peer, .job = job, .replier = replier};
    HASH_ADD(hh, requests->open, number, sizeof pending->number, pending);
    return pending->number;
}

static void settle(requests_t *requests, uint32_t number, const reply_t *reply)
{
    pending_t *pending;
    HASH_FIND(hh, requests->open, &number, sizeof number, pending);
    if (!pending)
        return;
    HASH_DEL(requests->open, pending);
    reply_to(pending->replier, reply);
    free(pending);
}

void requests_settle(requests_t *requests, const message_t *reply)
{
    settle(requests, reply->request, &reply->reply);
}

/* NULL stands for any. A callback may settle others, so they are listed first. */
static void fail_matching(requests_t *requests, const uint32_t *peer, const uint32_t *job)
{
    uint32_t *numbers = NULL;
    size_t count = 0;
    for (const pending_t *pending = requests->open; pending; pending = pending->hh.next)
        if ((!peer || pending->peer == *peer) && (!job || pending->job == *job))
            *APPEND(numbers, count) = pending->number;
    for (size_t i = 0; i < count; i++)
        settle(requests, numbers[i], &(reply_t){.status = REPLY_FAILED});
    free(numbers);
}

void requests_fail_job(requests_t *requests, uint32_t job)
{
    fail_matching(requests, NULL, &job);
}

void requests_fail_peer(requests_t *requests, uint32_t peer)
{
    fail_matching(requests, &peer, NULL);
}

void requests_destroy(requests_t *requests)
{
    if (requests)
        fail_matching(requests, NULL, NULL);
    free(requests);
}
