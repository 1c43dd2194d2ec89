/* rollcall ps, and rollcall stacks */
#include <pwd.h>
#include <signal.h>
#include <unistd.h>

#include "opal/util/log.h"
#include "opal/util/text.h"
#include "orte/features/stacks/stacks.h"
#include "orte/net/rendezvous.h"
#include "orte/tools/rollcall/commands.h"
#include "orte/tools/rollcall/launches.h"

static const char ps_usage[] =
    "usage: rollcall ps [JOB] [--all | --brief] [--json] [--here]\n"
    "Shows your jobs that were started from this host or have a daemon on it; for root, every\n"
    "user's. Unless --here is given, it also looks inside your running Slurm jobs.\n"
    "It gives each rank's state, CPU use and memory, and any collective that is waiting, with who "
    "is\n"
    "missing from it. Past 32 ranks it names only those that stand out, unless --all is given.\n"
    "--brief leaves the ranks out.\n"
    "JOB is a name from --job-name, the pid of an mpirun, or a Slurm job's id.\n";

static const char stacks_usage[] =
    "usage: rollcall stacks [JOB] [--json] [--here]\n"
    "Shows where every rank is. Ranks with the same stack form a group, the smallest first.\n"
    "Each rank is stopped for a moment, and the job goes on. JOB and --here are as for ps.\n";

static char *name_owner(const target_t *target)
{
    uid_t owner = rendezvous_owner(target->socket);
    const struct passwd *user = getpwuid(owner);
    return user ? xstrdup(user->pw_name) : xasprintf("%u", owner);
}

static void merge(json_t *all, const char *report, const char *owner)
{
    json_t *parsed = json_loads(report, 0, NULL), *list;
    const char *key;
    json_object_foreach(all, key, list)
    {
        json_t *more = json_object_get(parsed, key);
        for (size_t i = 0; owner && i < json_array_size(more); i++)
            json_object_set_new(json_array_get(more, i), "user", json_from_text(owner));
        json_array_extend(list, more);
    }
    json_decref(parsed);
}

typedef struct {
    inquiry_t inquiry;
    strv_t words; /* that ask for the same on another host */
    json_t *all;  /* the reports so far, if they are JSON */
    bool has_printed, is_incomplete;
} view_t;

static void show_local(view_t *view, const target_t *target)
{
    char *report = NULL, *owner = name_owner(target);
    view->inquiry.session = target->session;
    view->is_incomplete |=
        target_ask(target, &(message_t){.type = MSG_STATUS, .inquiry = view->inquiry}, &report) ==
        TARGET_FROZEN;
    if (report && view->all) {
        merge(view->all, report, owner);
    } else if (report && *report) {
        if (rendezvous_owner(target->socket) != geteuid())
            printf("user %s:\n", owner);
        fputs(mask_controls(report), stdout);
        view->has_printed = true;
    }
    free(report);
    free(owner);
}

static void show_remote(view_t *view, const target_t *target)
{
    const batch_job_t *job = &target->batch_job;
    strv_t words = {0};
    strv_extend(&words, view->words.items);
    target_add_name(target, &words);
    char *report;
    int status = batch_job_ask(job, &words, &report);
    view->is_incomplete |= status != 0 && status != STATUS_REFUSED;
    if (view->all) {
        merge(view->all, report, NULL);
    } else {
        printf("%s job %s on %s:%s\n%s", job->scheduler->title, job->shown_id, job->host,
               status == STATUS_REFUSED ? " no mpirun is running"
               : *report                ? ""
                                        : " it cannot be reached",
               mask_controls(report));
        view->has_printed = true;
    }
    free(report);
    strv_clear(&words);
}

static int show(view_t *view, const targets_t *targets)
{
    if (view->inquiry.as_json)
        view->all = view->inquiry.kind == INQUIRY_FEATURES ? json_pack("{s[]}", "jobs")
                                                           : json_pack("{s[] s[]}", "jobs", "dvms");
    for (size_t i = 0; i < targets->count; i++)
        (targets->items[i].socket ? show_local : show_remote)(view, &targets->items[i]);
    if (view->all)
        json_print(view->all);
    else if (!view->has_printed && !view->is_incomplete)
        puts("no jobs");
    fflush(stdout);
    if (targets->unentered > 0)
        log_notice("the scheduler runs %zu more of your jobs; to see one, give its id",
                   targets->unentered);
    return view->is_incomplete ? STATUS_RUNTIME : 0;
}

static int look(const char *command, char **words, const char *usage, unsigned kind)
{
    const char *json = NULL, *all = NULL, *brief = NULL, *here = NULL, *job = NULL;
    flag_t flags[] = {{"--here", &here, true},
                      {"--json", &json, true},
                      {kind == INQUIRY_RANKS ? "--all" : NULL, &all, true},
                      {"--brief", &brief, true},
                      {0}};
    problem_t problem;
    if (!read_flags(words, flags, usage, &job, 1, NULL, &problem))
        return problem_report(&problem);
    signal(SIGPIPE, SIG_IGN);
    search_t search = {.everybodys = geteuid() == 0 && (job || kind == INQUIRY_RANKS),
                       .here = here};
    targets_t targets = job ? targets_find_jobs(job, search) : targets_list_launches(search);
    if (job && targets.count == 0 && !targets_check(&targets, job, false, &problem))
        return problem_report(&problem);
    view_t view = {
        .inquiry = {.as_json = json, .kind = brief ? INQUIRY_JOBS : kind, .lists_all = all},
        .is_incomplete = !job && targets.is_incomplete};
    if (kind == INQUIRY_FEATURES)
        features_enable(&view.inquiry.features, &stacks_feature);
    strv_add(&view.words, command);
    for (const flag_t *flag = flags; flag->name; flag++)
        if (*flag->value)
            strv_add(&view.words, flag->name);
    int status = show(&view, &targets);
    strv_clear(&view.words);
    features_clear(&view.inquiry.features);
    targets_clear(&targets);
    return status;
}

int ps_main(char **words)
{
    return look("ps", words, ps_usage, INQUIRY_RANKS);
}

int stacks_main(char **words)
{
    return look("stacks", words, stacks_usage, INQUIRY_FEATURES);
}
