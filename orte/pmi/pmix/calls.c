#include "orte/pmi/pmix/calls.h"

#include <stdlib.h>

#include "opal/util/mem.h"
#include "orte/pmi/pmix/site.h"

typedef struct {
    frame_t request;
    replier_t replier;
} call_t;

static void on_call(void *context)
{
    call_t *call = context;
    message_t request;
    if (message_decode(span_of(call->request.head), call->request.tail, 0, &request))
        site.host->request(site.host->context, &request, call->replier);
    else
        reply_with_status(call->replier, REPLY_FAILED);
    message_release(&request);
    frame_unref(call->request);
    free(call);
}

void call_host(const message_t *request, replier_t replier)
{
    loop_post(site.host->loop, on_call,
              xmemdup(&(call_t){message_encode(request), replier}, sizeof(call_t)));
}
