/* Events that cross hosts. libpmix itself tells the clients of the server where one is raised. */
#include <stdlib.h>

#include "opal/util/log.h"
#include "opal/util/mem.h"
#include "opal/util/text.h"
#include "orte/pmi/pmix/calls.h"
#include "orte/pmi/pmix/infos.h"
#include "orte/pmi/pmix/site.h"
#include "orte/pmi/pmix/upcalls.h"

/* By this, libpmix knows an event that it has seen. */
#define SEEN_KEY "pmix.srvr.internal.notify"

static void list_targets(const pmix_info_t *range, notification_t *event)
{
    const pmix_value_t *value = range ? &range->value : &(pmix_value_t){0};
    if (value->type == PMIX_PROC && value->data.proc)
        *APPEND(event->targets, event->target_count) = proc_from_pmix(value->data.proc);
    const pmix_data_array_t *array = value->type == PMIX_DATA_ARRAY ? value->data.darray : NULL;
    for (size_t i = 0; array && array->type == PMIX_PROC && i < array->size; i++)
        *APPEND(event->targets, event->target_count) =
            proc_from_pmix((const pmix_proc_t *) array->array + i);
}

static bytes_t *pack_infos(const pmix_info_t *info, size_t count)
{
    packer_t packer = {0};
    for (size_t i = 0; i < count; i++) {
        if (same_text(info[i].key, SEEN_KEY) || same_text(info[i].key, PMIX_EVENT_CUSTOM_RANGE))
            continue;
        bytes_t *packed = data_pack(&info[i], PMIX_INFO);
        pack_blob(&packer, packed->data, packed->size);
        bytes_unref(packed);
    }
    return packer_finish(&packer);
}

static void ignore_reply(void *context, const reply_t *reply)
{
}

static pmix_status_t notify(pmix_status_t code, const pmix_proc_t *source, pmix_data_range_t range,
                            pmix_info_t info[], size_t count, pmix_op_cbfunc_t callback, void *data)
{
    notification_t event = {.code = code, .source = proc_from_pmix(source), .range = RANGE_LISTED};
    if (range == PMIX_RANGE_NAMESPACE)
        *APPEND(event.targets, event.target_count) = (proc_t){event.source.job, RANK_ALL};
    else if (range == PMIX_RANGE_CUSTOM)
        list_targets(info_find(info, count, PMIX_EVENT_CUSTOM_RANGE), &event);
    else if (range == PMIX_RANGE_GLOBAL)
        event.range = RANGE_GLOBAL;
    else if (range == PMIX_RANGE_SESSION || range == PMIX_RANGE_UNDEF)
        event.range = RANGE_SESSION;
    if (event.source.job && (event.range != RANGE_LISTED || event.target_count > 0)) {
        event.infos = span_of(pack_infos(info, count));
        call_host(&(message_t){.type = MSG_NOTIFY, .job = event.source.job, .notification = event},
                  (replier_t){ignore_reply, NULL});
        bytes_unref(event.infos.owner);
    }
    free(event.targets);
    return PMIX_OPERATION_SUCCEEDED;
}

static bool was_raised_here(const notification_t *event)
{
    hosted_job_t source = site.host->find_job(site.host->context, event->source.job);
    return source.is_served && event->source.rank < source.job->map.size &&
           source.job->map.host[event->source.rank] == site.host->self;
}

/* Any thread. */
static void on_delivered(pmix_status_t status, void *infos)
{
    infos_clear(infos);
    free(infos);
}

void events_deliver(const notification_t *event)
{
    if (!event->is_death && was_raised_here(event))
        return;
    infos_t *infos = NEW(infos_t);
    for (unpacker_t in = {.rest = event->infos}; in.rest.size > 0 && !in.failed;)
        if (!data_unpack(unpack_blob(&in), APPEND(infos->items, infos->count), PMIX_INFO))
            infos->count--;
    pmix_proc_t source = proc_to_pmix(event->source),
                *targets = NEW_ARRAY(pmix_proc_t, event->target_count);
    for (size_t i = 0; i < event->target_count; i++)
        targets[i] = proc_to_pmix(event->targets[i]);
    infos_take_procs(infos, PMIX_EVENT_CUSTOM_RANGE, targets, event->target_count);
    if (event->is_death) /* Open MPI knows just three codes for it, and aborts on any other */
        infos_add(infos, PMIX_EVENT_AFFECTED_PROC, &source, PMIX_PROC);
    pmix_status_t status =
        PMIx_Notify_event(event->is_death ? PMIX_ERR_PROC_TERM_WO_SYNC : event->code, &source,
                          PMIX_RANGE_CUSTOM, infos->items, infos->count, on_delivered, infos);
    if (status != PMIX_SUCCESS)
        on_delivered(status, infos);
}

void events_fill_module(pmix_server_module_t *module)
{
    module->notify_event = notify;
}
