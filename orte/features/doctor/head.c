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
                                     [CHECK_LIBRARIES] = "MPI",
                                     [CHECK_PROGRAM] = "program"};

typedef struct {
    const head_parts_t *head;
    connection_t *connection;
    char *program; /* or NULL */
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

static void print_check(diagnosis_t *diagnosis, check_t *check)
{
    print_line(diagnosis, titles[check->topic],
               fleet_phrase(diagnosis->head->fleet, idset_take(&check->daemons)).text,
               check->finding, check->cure);
}

/* Of a program's many libraries, these are shown even if all hosts agree. */
static bool is_notable(const check_t *check)
{
    return check->topic != CHECK_PROGRAM || check->cure || !check->subject ||
           same_text(check->subject, PROGRAM_SUBJECT) || after_prefix(check->subject, "libmpi");
}

/* Prints the checks that have the first one's subject, and returns how many those are. */
static size_t print_subject(diagnosis_t *diagnosis, check_t *first, const check_t *end)
{
    size_t count = 1;
    bool has_problem = first->cure;
    for (; first->subject && first + count < end &&
           checks_compare_subjects(first, first + count) == 0;
         count++)
        has_problem |= first[count].cure != NULL;
    for (size_t i = 0; i < count; i++)
        if (count > 1 || is_notable(first))
            print_check(diagnosis, &first[i]);
    if (count > 1 && !has_problem)
        print_line(
            diagnosis, titles[first->topic], "all",
            phrase_of("the hosts do not agree on %s", first->subject).text,
            "install the same on each, or set PATH and LD_LIBRARY_PATH to one that all have");
    return count;
}

/* Returns whether there are any. */
static bool print_bad_hosts(diagnosis_t *diagnosis)
{
    const head_parts_t *head = diagnosis->head;
    checks_t bad = {0}, merged = {0};
    for (uint32_t daemon = 0; daemon < head->fleet->size; daemon++)
        if (inventory_why_bad(head->inventory, daemon))
            checks_add(&bad, daemon, CHECK_LOGIN,
                       "`ssh HOST true` must work without a question, and Rollcall " PACKAGE_VERSION
                       " must be at the same path there",
                       "%s", inventory_why_bad(head->inventory, daemon));
    checkup_question.merge(&merged, &bad);
    size_t count = merged.count;
    for (size_t i = 0; i < count; i++)
        print_check(diagnosis, &merged.items[i]);
    payload_clear(&checkup_question.answer, &merged);
    return count > 0;
}

static idset_t list_silent_hosts(const head_parts_t *head, const checks_t *checks)
{
    bool *has_answered = NEW_ARRAY(bool, head->fleet->size);
    for (const check_t *check = checks->items; check < checks->items + checks->count; check++)
        for (size_t i = 0; i < check->daemons.count; i++)
            has_answered[check->daemons.items[i]] = true;
    idset_t silent = {0};
    for (uint32_t daemon = 0; daemon < head->fleet->size; daemon++)
        if (!has_answered[daemon] && fleet_may_run_ranks_on(head->fleet, daemon) &&
            !inventory_why_bad(head->inventory, daemon))
            idset_add(&silent, daemon);
    free(has_answered);
    return silent;
}

static void on_checks(void *context, void *answer)
{
    diagnosis_t *diagnosis = context;
    checks_t *checks = answer;
    idset_t silent = list_silent_hosts(diagnosis->head, checks);
    draft_t draft;
    diagnosis->out = draft_open(&draft);
    bool has_bad_hosts = print_bad_hosts(diagnosis);
    for (size_t i = 0; i < checks->count;)
        i += print_subject(diagnosis, &checks->items[i], checks->items + checks->count);
    if (silent.count > 0)
        print_line(diagnosis, "daemon", fleet_phrase(diagnosis->head->fleet, silent).text,
                   "it started, and has not answered", "look there for a file system that hangs");
    fprintf(diagnosis->out, "%zu problem%s\n", diagnosis->problems, plural(diagnosis->problems));
    connection_finish(diagnosis->connection,
                      has_bad_hosts ? STATUS_RUNTIME : diagnosis->problems > 0,
                      draft_close(&draft));
    free(draft.text);
    clients_dismiss_fleet(diagnosis->head->clients);
}

static void ask_daemons(void *context)
{
    const diagnosis_t *diagnosis = context;
    const head_parts_t *head = diagnosis->head;
    checkup_t checkup = {.folder = get_current_dir_name(),
                         .forwarded = head->plan->forwarded,
                         .program = diagnosis->program,
                         .asked_at = (double) time(NULL)};
    reducer_ask(head->reducer, &checkup_question, &checkup,
                PATIENCE_SECONDS + SLOWEST_LINK_FACTOR * head->fleet->params.dataplane_link_timeout,
                on_checks, context);
    free(checkup.folder);
}

static void destroy(void *context)
{
    diagnosis_t *diagnosis = context;
    reducer_cancel(diagnosis->head->reducer, diagnosis);
    free(diagnosis->program);
    free(diagnosis);
}

static void on_diagnose(void *context, message_t *message)
{
    static const client_role_t role = {.ready = ask_daemons, .destroy = destroy};
    const head_parts_t *head = context;
    connection_t *connection = clients_find(head->clients, message->source);
    diagnosis_t *diagnosis = NEW(diagnosis_t);
    *diagnosis = (diagnosis_t){.head = head, .connection = connection};
    default_text(&diagnosis->program, message->text);
    clients_await_daemons(head->clients, connection, &role, diagnosis);
}

static const handler_t from_clients[] = {{MSG_DIAGNOSE, on_diagnose}, {0}};

HEAD_HOOKS(doctor, .from_clients = from_clients)
