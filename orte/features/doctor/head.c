/* Asks every daemon for its checks, and writes the report. */
#include "orte/features/doctor/doctor.h"
#include "orte/head/parts.h"
#include "orte/hooks/hooks.h"

#include <time.h>
#include <unistd.h>

#include "opal/util/text.h"

/* How long daemons have to answer, beyond the time that their data links may take. */
enum { PATIENCE_SECONDS = 20, SLOWEST_LINK_FACTOR = 25 };

static const char *const titles[] = {[CHECK_LOGIN] = "login",
                                     [CHECK_VERSION] = "version",
                                     [CHECK_FOLDER] = "folder",
                                     [CHECK_SCRATCH] = "scratch",
                                     [CHECK_LIMITS] = "limits",
                                     [CHECK_CLOCK] = "clock",
                                     [CHECK_CONTROL_LINK] = "control link",
                                     [CHECK_TRANSPORT] = "transport",
                                     [CHECK_DATA_LINK] = "data link",
                                     [CHECK_CACHE] = "--cache",
                                     [CHECK_LIBRARIES] = "MPI"};

typedef struct {
    const head_parts_t *head;
    connection_t *connection;
    FILE *out;
    size_t problems;
} diagnosis_t;

static void print_line(diagnosis_t *diagnosis, const char *title, const char *hosts,
                       const char *finding, const char *cure)
{
    fprintf(diagnosis->out, "%-8s%-13s%s: %s\n", cure ? "PROBLEM" : "ok", title, hosts, finding);
    if (cure)
        fprintf(diagnosis->out, "%21s%s\n", "", cure);
    diagnosis->problems += cure != NULL;
}

static int compare_findings(const check_t *left, const check_t *right)
{
    int order = left->topic != right->topic ? (int) left->topic - (int) right->topic
                                            : strcmp(left->finding, right->finding);
    return order ? order : !left->cure - !right->cure;
}

static int in_report_order(const void *a, const void *b)
{
    const check_t *left = a, *right = b;
    int order = compare_findings(left, right);
    return order ? order : (left->daemon > right->daemon) - (left->daemon < right->daemon);
}

/* Returns how many hosts have the first one's finding. */
static size_t print_group(diagnosis_t *diagnosis, const check_t *first, const check_t *end)
{
    idset_t daemons = {0};
    for (const check_t *check = first; check < end && compare_findings(first, check) == 0; check++)
        idset_add(&daemons, check->daemon);
    print_line(diagnosis, titles[first->topic], fleet_phrase(diagnosis->head->fleet, daemons).text,
               first->finding, first->cure);
    return daemons.count;
}

static void print_silent_hosts(diagnosis_t *diagnosis, const checks_t *checks)
{
    const fleet_t *fleet = diagnosis->head->fleet;
    bool *has_answered = NEW_ARRAY(bool, fleet->size);
    for (size_t i = 0; i < checks->count; i++)
        has_answered[checks->items[i].daemon] = true;
    idset_t silent = {0};
    for (uint32_t daemon = 0; daemon < fleet->size; daemon++)
        if (!has_answered[daemon] && fleet_may_run_ranks_on(fleet, daemon))
            idset_add(&silent, daemon);
    if (silent.count > 0)
        print_line(diagnosis, "daemon", fleet_phrase(fleet, silent).text,
                   "it started, and has not answered", "look there for a file system that hangs");
    free(has_answered);
}

static void on_checks(void *context, void *answer)
{
    diagnosis_t *diagnosis = context;
    checks_t *checks = answer;
    draft_t draft;
    diagnosis->out = draft_open(&draft);
    size_t kinds_of_libraries = 0;
    if (checks->count > 0)
        qsort(checks->items, checks->count, sizeof *checks->items, in_report_order);
    for (size_t i = 0; i < checks->count;) {
        kinds_of_libraries += checks->items[i].topic == CHECK_LIBRARIES;
        i += print_group(diagnosis, &checks->items[i], checks->items + checks->count);
    }
    if (kinds_of_libraries > 1)
        print_line(diagnosis, titles[CHECK_LIBRARIES], "all", "the hosts find different libraries",
                   "install the same on each, or set LD_LIBRARY_PATH to one that all have");
    print_silent_hosts(diagnosis, checks);
    fprintf(diagnosis->out, "%zu problem%s\n", diagnosis->problems, plural(diagnosis->problems));
    connection_finish(diagnosis->connection, diagnosis->problems > 0, draft_close(&draft));
    free(draft.text);
    clients_dismiss_fleet(diagnosis->head->clients);
}

static void ask_daemons(void *context)
{
    const head_parts_t *head = ((diagnosis_t *) context)->head;
    checkup_t checkup = {.folder = get_current_dir_name(), .asked_at = (double) time(NULL)};
    default_text(&checkup.library_path, env_get(&head->plan->forwarded, "LD_LIBRARY_PATH"));
    reducer_ask(head->reducer, &checkup_question, &checkup,
                PATIENCE_SECONDS + SLOWEST_LINK_FACTOR * head->fleet->params.dataplane_link_timeout,
                on_checks, context);
    payload_clear(&checkup_question.question, &checkup);
}

static void destroy(void *diagnosis)
{
    reducer_cancel(((diagnosis_t *) diagnosis)->head->reducer, diagnosis);
    free(diagnosis);
}

static void on_diagnose(void *context, message_t *message)
{
    static const client_role_t role = {.ready = ask_daemons, .destroy = destroy};
    const head_parts_t *head = context;
    connection_t *connection = clients_find(head->clients, message->source);
    clients_await_daemons(
        head->clients, connection, &role,
        xmemdup(&(diagnosis_t){.head = head, .connection = connection}, sizeof(diagnosis_t)));
}

static const handler_t from_clients[] = {{MSG_DIAGNOSE, on_diagnose}, {0}};

HEAD_HOOKS(doctor, .from_clients = from_clients)
