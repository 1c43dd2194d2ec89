#include "orte/tools/mpirun/outputs.h"

#include <errno.h>
#include <fcntl.h>
#include <pwd.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "opal/mca/params.h"
#include "opal/util/files.h"
#include "opal/util/log.h"
#include "opal/util/text.h"
#include "orte/features/record/document.h"
#include "orte/features/record/file.h"
#include "orte/net/network.h"

/* It stays within one part of the path, and is neither "." nor "..". */
static void print_name(FILE *out, const char *name)
{
    char *plain = mask_controls(xstrdup(name && *name ? name : "none"));
    for (const char *at = plain; *at; at++)
        fputc(strchr("/\n", *at) || (*at == '.' && at == plain) ? '_' : *at, out);
    free(plain);
}

static bool print_field(FILE *out, char letter, const void *context)
{
    const submission_t *submission = context;
    const struct passwd *user = letter == 'u' ? getpwuid(geteuid()) : NULL;
    const char *text = letter == 'h'   ? network_host_name()
                       : letter == 'j' ? submission->scheduler_job
                       : letter == 'n' ? submission->name
                       : user          ? user->pw_name
                                       : NULL;
    char now[32];
    strftime(now, sizeof now, "%Y%m%dT%H%M%SZ", gmtime_r(&(time_t){time(NULL)}, &(struct tm){0}));
    if (text || letter == 'j' || letter == 'n')
        print_name(out, text);
    else if (letter == 'p' || letter == 'u')
        fprintf(out, "%u", letter == 'p' ? submission->pid : geteuid());
    else if (letter == 't')
        fputs(now, out);
    else
        return false;
    return true;
}

static char *expand_record_name(const char *pattern, const submission_t *submission)
{
    char *name = expand_fields(pattern, print_field, submission), *path = absolute_path(NULL, name);
    free(name);
    return path;
}

static uint32_t own_umask(void)
{
    mode_t mask = umask(0);
    umask(mask);
    return mask;
}

bool outputs_prepare_record(command_t *command, problem_t *problem)
{
    submission_t *submission = &command->submission;
    const char *own = command->record ? command->record : "",
               *sites = params_find("record_file") ? param_text("record_file") : "";
    submission->pid = (uint32_t) getpid();
    submission->options.keeps_accounts = submission->summary || *own || *sites;
    if ((!*own && !*sites) || submission->dry_run)
        return true;
    for (size_t i = 0; i < submission->request.segment_count; i++) {
        strv_t *words = APPEND(submission->commands.items, submission->commands.count);
        strv_extend(words, submission->request.segments[i].program.argv.items);
    }
    if (*sites && !same_text(sites, own))
        submission->site_record = expand_record_name(sites, submission);
    if (!*own)
        return true;
    submission->record = expand_record_name(own, submission);
    if (!record_write(submission->record, NULL, own_umask(), problem))
        replace_text(&submission->record, NULL);
    return submission->record != NULL;
}

/* A folder that cannot be made or locked is left for the writing to find fault with. */
bool outputs_claim_folder(const command_t *command, problem_t *problem)
{
    if (!command->output_folder || command->submission.dry_run)
        return true;
    char *inside = xasprintf("%s/", command->output_folder);
    file_make_folders(inside);
    free(inside);
    int fd = open(command->output_folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return fd < 0 || flock(fd, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK ||
           refuse(problem,
                  "another job is writing its output to %s; give each job a folder of its own",
                  command->output_folder);
}

int outputs_write_record(const submission_t *submission, const char *text, const failure_t *failure,
                         int status)
{
    if (!submission_wants_record(submission))
        return status;
    char *own = text ? NULL
                     : record_encode(&(record_t){submission, network_host_name(), status,
                                                 monotonic_seconds() - submission->began,
                                                 .failure = failure});
    problem_t problem;
    text = text ? text : own;
    if (submission->site_record &&
        !record_write_for_site(submission->site_record, text, own_umask(), &problem))
        log_notice("%s", problem.text);
    bool ok = !submission->record || record_write(submission->record, text, own_umask(), &problem);
    free(own);
    if (!ok)
        log_notice("%s", problem.text);
    return ok || status != 0 ? status : STATUS_RUNTIME;
}
