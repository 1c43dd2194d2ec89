#include "orte/features/doctor/head.h"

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
                                     [CHECK_LIBRARIES] = "MPI"};

typedef struct {
    const head_parts_t *head;
    FILE *out;
    size_t problems;
} report_t;

static bool is_checked(const head_parts_t *head, uint32_t daemon)
{
    return daemon != DAEMON_HEAD || plan_own_host(head->plan, head->fleet->style);
}

void diagnosis_ask(const head_parts_t *head, answer_fn *answered, void *context)
{
    question_t question = {QUESTION_HEALTH,
                           PATIENCE_SECONDS +
                               SLOWEST_LINK_FACTOR * head->fleet->settings.link_timeout,
                           .head_has_ranks = is_checked(head, DAEMON_HEAD),
                           .folder = get_current_dir_name(), .asked_at = (double) time(NULL)};
    default_text(&question.library_path, env_get(&head->plan->forwarded, "LD_LIBRARY_PATH"));
    reducer_ask(head->reducer, &question, answered, context);
    free(question.library_path);
    free(question.folder);
}

static void print_line(report_t *report, const char *title, const char *hosts, const char *finding,
                       const char *cure)
{
    fprintf(report->out, "%-8s%-13s%s: %s\n", cure ? "PROBLEM" : "ok", title, hosts, finding);
    if (cure)
        fprintf(report->out, "%21s%s\n", "", cure);
    report->problems += cure != NULL;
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
static size_t print_group(report_t *report, const check_t *first, const check_t *end)
{
    uint32_t *daemons = NULL;
    size_t count = 0;
    for (const check_t *check = first; check < end && compare_findings(first, check) == 0; check++)
        *APPEND(daemons, count) = check->daemon;
    char *hosts = fleet_describe(report->head->fleet, daemons, count);
    print_line(report, titles[first->topic], hosts, first->finding, first->cure);
    free(hosts);
    free(daemons);
    return count;
}

static void print_silent_hosts(report_t *report, const answer_t *answer)
{
    const fleet_t *fleet = report->head->fleet;
    bool *has_answered = NEW_ARRAY(bool, fleet->size);
    for (size_t i = 0; i < answer->check_count; i++)
        has_answered[answer->checks[i].daemon] = true;
    uint32_t *silent = NULL;
    size_t count = 0;
    for (uint32_t daemon = 0; daemon < fleet->size; daemon++)
        if (!has_answered[daemon] && is_checked(report->head, daemon))
            *APPEND(silent, count) = daemon;
    char *hosts = count ? fleet_describe(fleet, silent, count) : NULL;
    if (hosts)
        print_line(report, "daemon", hosts, "it started, and has not answered",
                   "look there for a file system that hangs");
    free(hosts);
    free(silent);
    free(has_answered);
}

char *diagnosis_write(const head_parts_t *head, answer_t *answer, size_t *problems)
{
    draft_t draft;
    report_t report = {head, .out = draft_open(&draft)};
    size_t kinds_of_libraries = 0;
    if (answer->check_count > 0)
        qsort(answer->checks, answer->check_count, sizeof *answer->checks, in_report_order);
    for (size_t i = 0; i < answer->check_count;) {
        kinds_of_libraries += answer->checks[i].topic == CHECK_LIBRARIES;
        i += print_group(&report, &answer->checks[i], answer->checks + answer->check_count);
    }
    if (kinds_of_libraries > 1)
        print_line(&report, titles[CHECK_LIBRARIES], "all", "the hosts find different libraries",
                   "install the same on each, or set LD_LIBRARY_PATH to one that all have");
    print_silent_hosts(&report, answer);
    fprintf(report.out, "%zu problem%s\n", report.problems, plural(report.problems));
    *problems = report.problems;
    return draft_close(&draft);
}
