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
    "usage: rollcall stacks [JOB] [--threads | --sample SECONDS] [--json] [--here]\n"
    "Shows where every rank is. Ranks with the same stack form a group, the smallest first.\n"
    "Each rank is stopped for a moment, and the job goes on. --threads adds each rank's other "
    "threads\n"
    "and its worker processes. --sample looks 20 times a second, and names the ranks that the "
    "others\n"
    "wait for, with where they spend their time. JOB and --here are as for ps.\n";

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
    int status = batch_job_ask(job, &words, inquiry_patience(&view->inquiry), &report);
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

/* The flags have been read, and the first is --here. */
static int look(const char *command, const char *job, const flag_t *flags, inquiry_t inquiry)
{
    problem_t problem;
    signal(SIGPIPE, SIG_IGN);
    search_t search = {.everybodys = geteuid() == 0 && (job || inquiry.kind != INQUIRY_FEATURES),
                       .here = *flags[0].value};
    targets_t targets = job ? targets_find_jobs(job, search) : targets_list_launches(search);
    if (job && targets.count == 0 && !targets_check(&targets, job, false, &problem))
        return problem_report(&problem);
    view_t view = {.inquiry = inquiry, .is_incomplete = !job && targets.is_incomplete};
    strv_add(&view.words, command);
    for (const flag_t *flag = flags; flag->name; flag++)
        if (*flag->value)
            strv_addf(&view.words, "%s%s%s", flag->name, flag->is_switch ? "" : "=",
                      flag->is_switch ? "" : *flag->value);
    int status = show(&view, &targets);
    strv_clear(&view.words);
    targets_clear(&targets);
    return status;
}

int ps_main(char **words)
{
    const char *here = NULL, *json = NULL, *all = NULL, *brief = NULL, *job = NULL;
    flag_t flags[] = {{"--here", &here, true},
                      {"--json", &json, true},
                      {"--all", &all, true},
                      {"--brief", &brief, true},
                      {0}};
    problem_t problem;
    if (!read_flags(words, flags, ps_usage, &job, 1, NULL, &problem))
        return problem_report(&problem);
    return look("ps", job, flags,
                (inquiry_t){.as_json = json,
                            .kind = brief ? INQUIRY_JOBS : INQUIRY_RANKS,
                            .lists_all = all});
}

static bool read_sample(const char *text, stacks_options_t *options, problem_t *problem)
{
    if (options->with_threads)
        return refuse(problem, "--sample looks at main threads only; leave out --threads");
    return (parse_seconds(text, &options->sample_seconds) && options->sample_seconds > 0 &&
            options->sample_seconds <= LONGEST_SAMPLE_SECONDS) ||
           refuse(problem, "--sample needs a number of seconds up to %g, not \"%s\"",
                  LONGEST_SAMPLE_SECONDS, text);
}

int stacks_main(char **words)
{
    const char *here = NULL, *json = NULL, *threads = NULL, *sample = NULL, *job = NULL;
    flag_t flags[] = {{"--here", &here, true},
                      {"--json", &json, true},
                      {"--threads", &threads, true},
                      {"--sample", &sample, false},
                      {0}};
    problem_t problem;
    if (!read_flags(words, flags, stacks_usage, &job, 1, NULL, &problem))
        return problem_report(&problem);
    inquiry_t inquiry = {.as_json = json, .kind = INQUIRY_FEATURES};
    stacks_options_t *options = features_enable(&inquiry.features, &stacks_feature);
    options->with_threads = threads;
    int status = !sample || read_sample(sample, options, &problem)
                     ? look("stacks", job, flags, inquiry)
                     : problem_report(&problem);
    features_clear(&inquiry.features);
    return status;
}
