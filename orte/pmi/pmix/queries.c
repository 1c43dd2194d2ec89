/* What ranks and tools ask about the jobs. */
#include <stdlib.h>
#include <sys/wait.h>

#include "opal/util/log.h"
#include "opal/util/mem.h"
#include "opal/util/text.h"
#include "orte/pmi/pmix/description.h"
#include "orte/pmi/pmix/infos.h"
#include "orte/pmi/pmix/registry.h"
#include "orte/pmi/pmix/site.h"
#include "orte/pmi/pmix/upcalls.h"

typedef struct query query_t;

/* One key, with its qualifiers. */
typedef struct {
    query_t *query;
    char *key;
    uint32_t job; /* the asker's own, unless it names another */
    char *pset;
} item_t;

struct query {
    item_t *items;
    size_t count, pending, unsupported;
    infos_t answers;
    pmix_info_cbfunc_t callback;
    void *callback_data;
};

static void query_destroy(void *context)
{
    query_t *query = context;
    for (size_t i = 0; i < query->count; i++) {
        free(query->items[i].key);
        free(query->items[i].pset);
    }
    free(query->items);
    infos_clear(&query->answers);
    free(query);
}

static void count_down(query_t *query)
{
    if (--query->pending > 0)
        return;
    pmix_status_t status = query->answers.count                 ? PMIX_SUCCESS
                           : query->unsupported == query->count ? PMIX_ERR_NOT_SUPPORTED
                                                                : PMIX_ERR_NOT_FOUND;
    query->callback(status, query->answers.items, query->answers.count, query->callback_data,
                    query_destroy, query);
}

static void answer_with_list(const item_t *item, const char *key, strv_t *list)
{
    if (list->count > 0 && !info_find(item->query->answers.items, item->query->answers.count, key))
        infos_take_text(&item->query->answers, key, strv_join(list, ","));
    strv_clear(list);
}

static void list_namespaces(item_t *item)
{
    strv_t names = {0};
    FOR_EACH_HOSTED (id, site.host)
        strv_add(&names, proc_to_pmix((proc_t){id, RANK_ALL}).nspace);
    answer_with_list(item, item->key, &names);
}

static void list_psets(item_t *item)
{
    strv_t names = registry_list_psets(item->job);
    answer_with_list(item, PMIX_QUERY_PSET_NAMES, &names);
}

/* Open MPI 5.0 fails to read the count, but counts the names if they come first. */
static void count_psets(item_t *item)
{
    strv_t names = registry_list_psets(item->job);
    list_psets(item);
    infos_add(&item->query->answers, item->key, &names.count, PMIX_SIZE);
    strv_clear(&names);
}

static void list_pset_members(item_t *item)
{
    pmix_proc_t *members = NULL;
    size_t count = 0;
    FOR_EACH_HOSTED (id, site.host)
        if (item->pset)
            describe_pset(host_find_job(site.host, id), item->pset, &members, &count);
    if (count > 0)
        infos_take_procs(&item->query->answers, item->key, members, count);
}

static pmix_proc_info_t describe_process(const job_t *job, const rank_report_t *rank)
{
    static const pmix_proc_state_t states[] = {[RANK_UNKNOWN] = PMIX_PROC_STATE_UNDEF,
                                               [RANK_STARTED] = PMIX_PROC_STATE_RUNNING,
                                               [RANK_JOINED] = PMIX_PROC_STATE_CONNECTED,
                                               [RANK_FINALIZED] = PMIX_PROC_STATE_RUNNING,
                                               [RANK_ENDED] = PMIX_PROC_STATE_TERMINATED};
    uint32_t number = rank->proc.rank;
    return (pmix_proc_info_t){
        .proc = proc_to_pmix(rank->proc),
        .hostname = xstrdup(fleet_name(site.host->fleet, job->map.host[number])),
        .executable_name = xstrdup(job->programs[job->map.program[number]].argv.items[0]),
        .pid = (pid_t) rank->pid,
        .exit_code = WEXITSTATUS(rank->wait_status),
        .state = states[rank->state]};
}

static void add_process_table(const item_t *item, const job_t *job, roll_answer_t *roll)
{
    pmix_proc_info_t *table = NULL;
    size_t count = 0;
    qsort(roll->ranks, roll->rank_count, sizeof *roll->ranks, proc_compare);
    for (const rank_report_t *rank = roll->ranks; rank < roll->ranks + roll->rank_count; rank++)
        if (rank->proc.rank < job->map.size && (same_text(item->key, PMIX_QUERY_PROC_TABLE) ||
                                                job->map.host[rank->proc.rank] == site.host->self))
            *APPEND(table, count) = describe_process(job, rank);
    infos_take_array(&item->query->answers, item->key,
                     (pmix_data_array_t){.type = PMIX_PROC_INFO, .size = count, .array = table});
}

static void on_processes(void *context, const reply_t *reply)
{
    const item_t *item = context;
    const job_t *job = host_find_job(site.host, item->job);
    const payload_type_t *type = &roll_call_question.answer;
    roll_answer_t *roll = payload_decode(type, reply->data, site.host->fleet->size);
    if (job && roll && roll->rank_count > 0)
        add_process_table(item, job, roll);
    payload_destroy(type, roll);
    count_down(item->query);
}

static void list_processes(item_t *item)
{
    item->query->pending++;
    site.host->request(site.host->context, &(message_t){.type = MSG_PROCESSES, .job = item->job},
                       (replier_t){on_processes, item});
}

static void list_keys(item_t *item);

static const struct {
    const char *key;
    void (*answer)(item_t *item);
} answers[] = {
    {PMIX_QUERY_NAMESPACES, list_namespaces},      {PMIX_QUERY_PROC_TABLE, list_processes},
    {PMIX_QUERY_LOCAL_PROC_TABLE, list_processes}, {PMIX_QUERY_PSET_NAMES, list_psets},
    {PMIX_QUERY_NUM_PSETS, count_psets},           {PMIX_QUERY_PSET_MEMBERSHIP, list_pset_members},
    {PMIX_QUERY_SUPPORTED_KEYS, list_keys},
};

static void list_keys(item_t *item)
{
    strv_t keys = {0};
    for (size_t i = 0; i < COUNT_OF(answers); i++)
        strv_add(&keys, answers[i].key);
    answer_with_list(item, item->key, &keys);
}

static void on_query(void *context)
{
    query_t *query = context;
    for (item_t *item = query->items; item < query->items + query->count; item++) {
        size_t i = 0;
        while (i < COUNT_OF(answers) && !same_text(answers[i].key, item->key))
            i++;
        if (i < COUNT_OF(answers))
            answers[i].answer(item);
        else
            query->unsupported++;
    }
    count_down(query);
}

static void add_items(query_t *query, pmix_proc_t about, const pmix_query_t *asked)
{
    const char *nspace = info_text(asked->qualifiers, asked->nqual, PMIX_NSPACE);
    if (nspace)
        snprintf(about.nspace, sizeof about.nspace, "%s", nspace);
    for (char **key = asked->keys; key && *key; key++) {
        item_t *item = APPEND(query->items, query->count);
        *item = (item_t){.query = query, .key = xstrdup(*key), .job = proc_from_pmix(&about).job};
        replace_text(&item->pset, info_text(asked->qualifiers, asked->nqual, PMIX_PSET_NAME));
    }
}

static pmix_status_t take_query(pmix_proc_t *proc, pmix_query_t *queries, size_t count,
                                pmix_info_cbfunc_t callback, void *data)
{
    query_t *query = NEW(query_t);
    *query = (query_t){.pending = 1, .callback = callback, .callback_data = data};
    for (size_t i = 0; i < count; i++)
        add_items(query, *proc, &queries[i]);
    loop_post(site.host->loop, on_query, query);
    return PMIX_SUCCESS;
}

void queries_fill_module(pmix_server_module_t *module)
{
    module->query = take_query;
}
