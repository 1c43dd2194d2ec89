/* rollcall ps, and rollcall stacks */
#include <pwd.h>
#include <signal.h>
#include <unistd.h>

#include "opal/sys/files.h"
#include "opal/util/text.h"
#include "orte/features/stacks/stacks.h"
#include "orte/mca/ras/base/scheduler.h"
#include "orte/net/rendezvous.h"
#include "orte/tools/rollcall/commands.h"
#include "orte/tools/rollcall/launches.h"

#define ABOUT_JOB                                                                                  \
    "JOB is a name from --job-name, the pid of an mpirun, or a scheduler's job id. A scheduler's " \
    "job\n"                                                                                        \
    "is looked for on its first host too, unless --here is given.\n"

static const char ps_usage[] = "usage: rollcall ps [JOB] [--all] [--json] [--here]\n"
                               "Shows your jobs that were started from this host or have a daemon "
                               "on it; for root, every user's.\n"
                               "It gives each rank's state, CPU use and memory, and any collective "
                               "that is waiting, with who is\n"
                               "missing from it. Past 32 ranks it names only those that stand out, "
                               "unless --all is given.\n" ABOUT_JOB;

static const char stacks_usage[] =
    "usage: rollcall stacks [JOB] [--json] [--here]\n"
    "Shows where every rank is. Ranks with the same stack form a group, the smallest first.\n"
    "Each rank is stopped for a moment, and the job goes on. JOB is as for ps.\n";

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
        for (size_t i = 0; i < json_array_size(more); i++)
            json_object_set_new(json_array_get(more, i), "user", json_from_text(owner));
        json_array_extend(list, more);
    }
    json_decref(parsed);
}

static void print_report(char *report, const target_t *target, const char *owner)
{
    if (*report && rendezvous_owner(target->socket) != geteuid())
        printf("user %s:\n", owner);
    fputs(mask_controls(report), stdout);
}

static int show(const targets_t *targets, inquiry_t inquiry)
{
    json_t *all = inquiry.kind == INQUIRY_FEATURES ? json_pack("{s[]}", "jobs")
                                                   : json_pack("{s[] s[]}", "jobs", "dvms");
    bool any = false, is_incomplete = false;
    for (const target_t *target = targets->items; target < targets->items + targets->count;
         target++) {
        char *report = NULL, *owner = name_owner(target);
        inquiry.session = target->session;
        is_incomplete |= target_ask(target, &(message_t){.type = MSG_STATUS, .inquiry = inquiry},
                                    &report) == TARGET_FROZEN;
        if (report && inquiry.as_json)
            merge(all, report, owner);
        else if (report)
            print_report(report, target, owner);
        any |= report && *report;
        free(report);
        free(owner);
    }
    if (inquiry.as_json)
        json_print(json_incref(all));
    else if (!any && !is_incomplete)
        puts("no jobs");
    json_decref(all);
    return is_incomplete ? STATUS_RUNTIME : 0;
}

/* Returns only if no scheduler has such a job to enter. */
static void ask_inside_job(const char *command, const char *job, const flag_t *switches,
                           char **words)
{
    strv_t argv = {0};
    if (schedulers_enter_job(job, &argv)) {
        strv_take(&argv, installed_path("bin/rollcall"));
        strv_add(&argv, command);
        strv_add(&argv, "--here");
        for (; switches->name; switches++)
            if (*switches->value)
                strv_add(&argv, switches->name);
        strv_extend(&argv, words);
        execvp(argv.items[0], argv.items);
    }
    strv_clear(&argv);
}

static int look(const char *command, char **words, const char *usage, unsigned kind)
{
    const char *json = NULL, *all = NULL, *here = NULL, *job = NULL;
    flag_t flags[] = {{"--json", &json, true},
                      {"--here", &here, true},
                      {kind == INQUIRY_RANKS ? "--all" : NULL, &all, true},
                      {0}};
    problem_t problem;
    if (!read_flags(words, flags, usage, &job, 1, NULL, &problem))
        return problem_report(&problem);
    signal(SIGPIPE, SIG_IGN);
    bool everybodys = geteuid() == 0 && (job || kind == INQUIRY_RANKS);
    targets_t targets =
        job ? targets_find_jobs(job, everybodys) : targets_list_launches(everybodys);
    if (job && targets.count == 0 && !here)
        ask_inside_job(command, job, flags, words);
    if (job && targets.count == 0 && !targets_check(&targets, job, false, &problem))
        return problem_report(&problem);
    inquiry_t inquiry = {.as_json = json, .kind = kind, .lists_all = all};
    if (kind == INQUIRY_FEATURES)
        features_enable(&inquiry.features, &stacks_feature);
    int status = show(&targets, inquiry);
    features_clear(&inquiry.features);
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
