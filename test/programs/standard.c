/* standard ACTION
 *
 * What the PMIx standard lets a client or a tool expect of its host. A rank says on stderr what it
 * lacks, and then exits with 1.
 *
 * keys     prints this rank's view of every rank, and checks the job's keys
 * events   rank 0 raises one event in each range; each rank prints those that it got
 * timeouts a fence, a connect, a group and a get time out, as the last rank stays away
 * queries  prints the answers to queries; `tool PID` does the same from outside a job
 * group    all build a group, and print its size
 */
#include <pmix.h>
#include <pmix_tool.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { FIRST_EVENT = PMIX_EXTERNAL_ERR_BASE - 10, EVENTS = 5 };

static pmix_proc_t me, job;
static uint32_t size;
static atomic_int heard[EVENTS];
static int failures;

static void check(bool holds, const char *what)
{
    if (!holds)
        fprintf(stderr, "rank %u: %s\n", me.rank, what);
    failures += !holds;
}

static unsigned number(pmix_rank_t rank, const char *key)
{
    pmix_proc_t proc = me;
    pmix_value_t *value = NULL;
    pmix_info_t optional = {0};
    proc.rank = rank;
    PMIx_Info_load(&optional, PMIX_OPTIONAL, NULL, PMIX_BOOL);
    check(PMIx_Get(&proc, key, &optional, 1, &value) == PMIX_SUCCESS, key);
    return !value ? 0 : value->type == PMIX_UINT16 ? value->data.uint16 : value->data.uint32;
}

static void keys(void)
{
    const char *of_job[] = {PMIX_UNIV_SIZE,   PMIX_MAX_PROCS,     PMIX_NUM_NODES, PMIX_LOCAL_PEERS,
                            PMIX_LOCAL_PROCS, PMIX_LOCALLDR,      PMIX_WDIR,      PMIX_NPROC_OFFSET,
                            PMIX_NSDIR,       PMIX_SERVER_NSPACE, PMIX_APP_SIZE};
    const char *own[] = {PMIX_PACKAGE_RANK, PMIX_PROCDIR, PMIX_REINCARNATION, PMIX_HOSTNAME};
    for (size_t i = 0; i < sizeof of_job / sizeof *of_job; i++)
        number(PMIX_RANK_WILDCARD, of_job[i]);
    for (size_t i = 0; i < sizeof own / sizeof *own; i++)
        number(me.rank, own[i]);
    printf("%u of %u here:", me.rank, number(PMIX_RANK_WILDCARD, PMIX_NODE_SIZE));
    for (pmix_rank_t rank = 0; rank < size; rank++)
        printf(" %u/%u/%u/%u/%u/%u", number(rank, PMIX_NODEID), number(rank, PMIX_LOCAL_RANK),
               number(rank, PMIX_NODE_RANK), number(rank, PMIX_APPNUM), number(rank, PMIX_APP_RANK),
               number(rank, PMIX_GLOBAL_RANK));
    putchar('\n');
}

static void on_event(size_t id, pmix_status_t code, const pmix_proc_t *source, pmix_info_t info[],
                     size_t count, pmix_info_t results[], size_t result_count,
                     pmix_event_notification_cbfunc_fn_t done, void *data)
{
    for (size_t i = 0; i < count; i++)
        heard[code - FIRST_EVENT] += strcmp(info[i].key, "greeting") == 0 && source->rank == 0;
    done(PMIX_EVENT_ACTION_COMPLETE, NULL, 0, NULL, NULL, data);
}

static void on_raised(pmix_status_t status, void *data)
{
}

/* Events keep their order, so whoever has the last has all that will come. */
static void events(void)
{
    static const pmix_data_range_t ranges[EVENTS] = {PMIX_RANGE_LOCAL, PMIX_RANGE_CUSTOM,
                                                     PMIX_RANGE_NAMESPACE, PMIX_RANGE_SESSION,
                                                     PMIX_RANGE_GLOBAL};
    static pmix_info_t info[2];
    pmix_proc_t last = me;
    last.rank = size - 1;
    PMIx_Info_load(&info[0], "greeting", "hello", PMIX_STRING);
    PMIx_Info_load(&info[1], PMIX_EVENT_CUSTOM_RANGE, &last, PMIX_PROC);
    for (pmix_status_t code = FIRST_EVENT; code < FIRST_EVENT + EVENTS; code++)
        check(PMIx_Register_event_handler(&code, 1, NULL, 0, on_event, NULL, NULL) >= 0, "handler");
    PMIx_Fence(&job, 1, NULL, 0);
    for (int i = 0; me.rank == 0 && i < EVENTS; i++)
        PMIx_Notify_event(FIRST_EVENT + i, &me, ranges[i], info,
                          ranges[i] == PMIX_RANGE_CUSTOM ? 2 : 1, on_raised, NULL);
    while (me.rank > 0 && !heard[EVENTS - 1])
        usleep(1000);
    PMIx_Fence(&job, 1, NULL, 0);
    if (me.rank > 0)
        printf("%u: %d%d%d%d%d\n", me.rank, heard[0], heard[1], heard[2], heard[3], heard[4]);
}

static void on_constructed(pmix_status_t status, pmix_info_t *info, size_t count, void *outcome,
                           pmix_release_cbfunc_t release, void *data)
{
    *(atomic_int *) outcome = status;
}

static pmix_status_t construct_within(pmix_info_t limit)
{
    atomic_int status = 1;
    pmix_info_t directives[2] = {limit};
    PMIx_Info_load(&directives[1], PMIX_GROUP_ASSIGN_CONTEXT_ID, NULL, PMIX_BOOL);
    PMIx_Group_construct_nb("all", &job, 1, directives, 2, on_constructed, &status);
    while (status == 1)
        usleep(1000);
    return status;
}

static void timeouts(bool with_group)
{
    pmix_info_t limit = {0};
    pmix_proc_t last = me;
    pmix_value_t *value;
    last.rank = size - 1;
    PMIx_Info_load(&limit, PMIX_TIMEOUT, &(int){1}, PMIX_INT);
    if (me.rank == last.rank) {
        while (access("late", F_OK) != 0)
            usleep(1000);
        return;
    }
    check(PMIx_Get(&last, "unpublished", &limit, 1, &value) == PMIX_ERR_TIMEOUT, "get");
    check(PMIx_Fence(&job, 1, &limit, 1) == PMIX_ERR_TIMEOUT, "fence");
    check(PMIx_Connect(&job, 1, &limit, 1) == PMIX_ERR_TIMEOUT, "connect");
    if (with_group)
        check(construct_within(limit) == PMIX_ERR_TIMEOUT, "group");
    puts("timed out");
}

static pmix_value_t *ask(const char *key, const char *qualifier, const char *value,
                         pmix_status_t expected)
{
    pmix_info_t qualifiers[1] = {0}, *results = NULL;
    size_t count = 0;
    if (qualifier)
        PMIx_Info_load(qualifiers, qualifier, value, PMIX_STRING);
    pmix_query_t query = {(char *[]){(char *) key, NULL}, qualifier ? qualifiers : NULL,
                          qualifier != NULL};
    check(PMIx_Query_info(&query, 1, &results, &count) == expected, key);
    if (failures)
        exit(1);
    return count ? &results[count - 1].value : NULL;
}

static void queries(void)
{
    const char *nspace = ask(PMIX_QUERY_NAMESPACES, NULL, NULL, PMIX_SUCCESS)->data.string;
    const pmix_data_array_t *table =
        ask(PMIX_QUERY_PROC_TABLE, PMIX_NSPACE, nspace, PMIX_SUCCESS)->data.darray;
    for (const pmix_proc_info_t *row = table->array;
         row < (pmix_proc_info_t *) table->array + table->size; row++)
        printf("%u on %s%s\n", row->proc.rank, row->hostname, row->pid > 0 ? "" : " without a pid");
    printf(
        "ocean has %zu\n",
        ask(PMIX_QUERY_PSET_MEMBERSHIP, PMIX_PSET_NAME, "ocean", PMIX_SUCCESS)->data.darray->size);
    ask(PMIX_QUERY_QUEUE_LIST, NULL, NULL, PMIX_ERR_NOT_SUPPORTED);
}

static void group(void)
{
    pmix_info_t directive = {0}, *results = NULL;
    size_t count = 0;
    PMIx_Info_load(&directive, PMIX_GROUP_ASSIGN_CONTEXT_ID, NULL, PMIX_BOOL);
    check(PMIx_Group_construct("all", &job, 1, &directive, 1, &results, &count) == PMIX_SUCCESS,
          "construct");
    for (size_t i = 0; i < count; i++)
        if (strcmp(results[i].key, PMIX_GROUP_CONTEXT_ID) == 0)
            printf("context %zu\n", results[i].value.data.size);
}

static int run_tool(pid_t pid)
{
    pmix_info_t info = {0};
    PMIx_Info_load(&info, PMIX_SERVER_PIDINFO, &pid, PMIX_PID);
    if (PMIx_tool_init(&me, &info, 1) != PMIX_SUCCESS)
        return 2;
    queries();
    return PMIx_tool_finalize() != PMIX_SUCCESS;
}

int main(int argc, char **argv)
{
    if (argc == 3 && strcmp(argv[1], "tool") == 0)
        return run_tool(atoi(argv[2]));
    if (argc < 2 || PMIx_Init(&me, NULL, 0) != PMIX_SUCCESS)
        return 2;
    job = me;
    job.rank = PMIX_RANK_WILDCARD;
    size = number(PMIX_RANK_WILDCARD, PMIX_JOB_SIZE);
    if (strcmp(argv[1], "keys") == 0)
        keys();
    else if (strcmp(argv[1], "events") == 0)
        events();
    else if (strcmp(argv[1], "timeouts") == 0)
        timeouts(argc > 2);
    else if (strcmp(argv[1], "group") == 0)
        group();
    else if (me.rank == 0)
        queries();
    fflush(stdout);
    if (strcmp(argv[1], "queries") == 0)
        PMIx_Fence(&job, 1, NULL, 0);
    return PMIx_Finalize(NULL, 0) != PMIX_SUCCESS || failures > 0;
}
