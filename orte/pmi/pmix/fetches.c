/* Gets the data of a rank on another host, when a client asks for it: from the result of a lazy
 * fence if that has it, and otherwise from the rank's host. */
#include "opal/util/containers.h"
#include "orte/pmi/pmix/exchange.h"
#include "orte/pmi/pmix/infos.h"
#include "orte/pmi/pmix/upcalls.h"

typedef struct fetch {
    proc_t owner;
    pmix_modex_cbfunc_t callback;
    void *request;  /* libpmix's own record of it */
    double seconds; /* that it may take, or 0 */
    bytes_t *key;   /* the one that is wanted, as libpmix packs it; or NULL for any */
    bool wants_latest;
    bytes_t *data;
    struct fetch *prev, *next;
} fetch_t;

/* Until libpmix has taken the answer. Used only where it makes its upcalls. */
static fetch_t *open_fetches;

static void on_released(void *context)
{
    fetch_t *fetch = context;
    DL_DELETE(open_fetches, fetch);
    bytes_unref(fetch->data);
    bytes_unref(fetch->key);
    free(fetch);
}

static void answer(void *context, const reply_t *reply)
{
    fetch_t *fetch = context;
    span_t data = reply->data;
    fetch->data = bytes_ref(data.owner);
    if (reply->status == REPLY_OK)
        registry_locate(fetch->owner);
    fetch->callback(status_to_pmix(reply->status), data.size ? (const char *) data.data : NULL,
                    data.size, fetch->request, on_released, fetch);
}

/* libpmix merges the gets that wait for one rank. One that joins after a fence with that rank may
 * want a key that is newer than the answer under way, so the owner is then asked again. The limit
 * keeps a stream of fences from holding the answer back for ever. */
enum { MOST_REPEATS = 3 };

/* The reply may come after the fetch has timed out. */
typedef struct wait {
    fetch_t *fetch; /* then NULL */
    watch_t *deadline;
    bool is_overtaken; /* by a fence */
    unsigned repeats;
    struct wait *prev, *next;
} wait_t;

static wait_t *waits;

static void on_deadline(void *context)
{
    wait_t *wait = context;
    answer(wait->fetch, &(reply_t){.status = REPLY_TIMED_OUT});
    wait->fetch = NULL;
}

static reply_fn on_reply;

static void send_request(wait_t *wait)
{
    proc_t owner = wait->fetch->owner;
    wait->is_overtaken = false;
    site.host->request(site.host->context,
                       &(message_t){.type = MSG_FETCH, .job = owner.job, .rank = owner.rank},
                       (replier_t){on_reply, wait});
}

static void on_reply(void *context, const reply_t *reply)
{
    wait_t *wait = context;
    if (wait->fetch && reply->status == REPLY_OK && wait->is_overtaken &&
        wait->repeats++ < MOST_REPEATS) {
        send_request(wait);
        return;
    }
    if (wait->fetch)
        answer(wait->fetch, reply);
    DL_DELETE(waits, wait);
    watch_destroy(wait->deadline);
    free(wait);
}

static void ask_owner(fetch_t *fetch)
{
    wait_t *wait = xmemdup(&(wait_t){.fetch = fetch}, sizeof *wait);
    DL_APPEND(waits, wait);
    if (fetch->seconds > 0) {
        wait->deadline = watch_timer(site.host->loop, on_deadline, wait);
        timer_set(wait->deadline, fetch->seconds);
    }
    send_request(wait);
}

void fetches_note_fence(const proc_t *procs, size_t count)
{
    for (wait_t *wait = waits; wait; wait = wait->next)
        for (size_t i = 0; wait->fetch && !wait->is_overtaken && i < count; i++)
            wait->is_overtaken =
                procs[i].job == wait->fetch->owner.job &&
                (procs[i].rank == RANK_ALL || procs[i].rank == wait->fetch->owner.rank);
}

static bool is_known(uint32_t job)
{
    return host_find_job(site.host, job) != NULL;
}

/* The rank may have put the key after the fence. */
static bool find_collected(const fetch_t *fetch, span_t *data)
{
    return !fetch->wants_latest && exchange_find(fetch->owner, data) && data->size > 0 &&
           (!fetch->key || memmem(data->data, data->size, fetch->key->data, fetch->key->size));
}

static void begin(void *context)
{
    fetch_t *fetch = context;
    span_t data;
    registry_add(fetch->owner.job);
    if (fetch->owner.rank == RANK_ALL) /* what it wants has just been registered */
        answer(fetch,
               &(reply_t){.status = is_known(fetch->owner.job) ? REPLY_OK : REPLY_NOT_FOUND});
    else if (find_collected(fetch, &data))
        answer(fetch, &(reply_t){.status = REPLY_OK, .data = data});
    else
        ask_owner(fetch);
}

/* libpmix frees its record of a request at the first answer, and when the owner's job is removed.
 * Yet it makes the request again when that job is registered. So a repeat is dropped, and nothing
 * is posted for later if that can be helped, since the job might be removed meanwhile. */
static pmix_status_t direct_modex(const pmix_proc_t *proc, const pmix_info_t info[],
                                  size_t info_count, pmix_modex_cbfunc_t callback, void *request)
{
    fetch_t *fetch;
    DL_SEARCH_SCALAR(open_fetches, fetch, request, request);
    if (fetch)
        return PMIX_SUCCESS;
    proc_t owner = proc_from_pmix(proc);
    if (loop_is_this_thread(site.host->loop) && !is_known(owner.job))
        return PMIX_ERR_NOT_FOUND;
    fetch = NEW(fetch_t);
    *fetch = (fetch_t){.owner = owner,
                       .callback = callback,
                       .request = request,
                       .seconds = info_timeout(info, info_count),
                       .wants_latest =
                           info_is_true(info_find(info, info_count, PMIX_GET_REFRESH_CACHE))};
    const char *key = info_text(info, info_count, PMIX_REQUIRED_KEY);
    fetch->key = key ? data_pack(&key, PMIX_STRING) : NULL;
    DL_APPEND(open_fetches, fetch);
    if (loop_is_this_thread(site.host->loop))
        begin(fetch);
    else
        loop_post(site.host->loop, begin, fetch);
    return PMIX_SUCCESS;
}

void fetches_fill_module(pmix_server_module_t *module)
{
    module->direct_modex = direct_modex;
}
