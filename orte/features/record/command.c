/* Checks before the launch that the record can be written, and writes it afterwards. */
#include "opal/mca/params.h"
#include "opal/sys/blocking.h"
#include "opal/sys/files.h"
#include "opal/util/log.h"
#include "opal/util/text.h"
#include "orte/features/record/document.h"
#include "orte/features/record/file.h"
#include "orte/features/record/record.h"
#include "orte/hooks/hooks.h"
#include "orte/net/network.h"
#include "orte/tools/cli/options.h"

#include <pwd.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

/* It stays within one part of the path, and is neither "." nor "..". */
static void print_name(FILE *out, const char *name)
{
    char *plain = mask_controls(xstrdup(name && *name ? name : "none"));
    for (const char *at = plain; *at; at++)
        fputc(strchr("/\n", *at) || (*at == '.' && at == plain) ? '_' : *at, out);
    free(plain);
}

static const struct passwd *find_user(void)
{
    call_note_path("the name service");
    return getpwuid(geteuid());
}

static bool print_field(FILE *out, char letter, const void *context)
{
    const submission_t *submission = context;
    const struct passwd *user = letter == 'u' ? find_user() : NULL;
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

/* The user's path stays NULL unless it can be written. */
static bool prepare(command_t *command, problem_t *problem)
{
    submission_t *submission = &command->submission;
    const char *sites =
        submission->options.params.record_file ? submission->options.params.record_file : "";
    record_options_t *options = *sites ? features_enable(&submission->features, &record_feature)
                                       : record_options(submission);
    if (!options || submission->dry_run)
        return true;
    const char *own = options->pattern ? options->pattern : "";
    for (size_t i = 0; i < submission->spec.segment_count; i++)
        strv_extend(APPEND(options->commands.items, options->commands.count),
                    submission->spec.segments[i].program.argv.items);
    if (*sites && !same_text(sites, own))
        options->site_path = expand_record_name(sites, submission);
    if (!*own)
        return true;
    options->path = expand_record_name(own, submission);
    if (!record_write(options->path, NULL, own_umask(), problem))
        replace_text(&options->path, NULL);
    return options->path != NULL;
}

static void on_record(void *context, message_t *message)
{
    record_options_t *options = record_options(((front_t *) context)->submission);
    if (options)
        replace_text(&options->text, message->text);
}

/* The head's record is written, unless there is none, or it does not know that input was lost. */
static int finish(const submission_t *submission, const failure_t *failure, int status)
{
    if (!record_is_wanted(submission))
        return status;
    record_options_t *options = record_options(submission);
    if (!options->text || failure->kind == FAILURE_OUTPUT) {
        free(options->text);
        options->text =
            record_encode(&(record_t){.submission = submission,
                                      .launch_host = network_host_name(),
                                      .status = status,
                                      .seconds = monotonic_seconds() - submission->began,
                                      .failure = failure});
    }
    problem_t problem;
    if (options->site_path &&
        !record_write_for_site(options->site_path, options->text, own_umask(), &problem))
        log_notice("%s", problem.text);
    if (!options->path || record_write(options->path, options->text, own_umask(), &problem))
        return status;
    log_notice("%s", problem.text);
    return status ? status : STATUS_RUNTIME;
}

static bool set_summary(const use_t *use)
{
    use->command->submission.summary = true;
    return enable_feature(use);
}

static bool set_record(const use_t *use)
{
    replace_text(&((record_options_t *) feature_options(use))->pattern, use->values[0]);
    return true;
}

static const option_t rows[] = {
    {"--summary", "", set_summary, .feature = &record_feature,
     .help = "print the spread of the ranks' CPU time and memory"},
    {"--record", "FILE", set_record, .feature = &record_feature, .common = true,
     .help = "write what the job did to a file, as JSON"},
    {0},
};

static const handler_t from_head[] = {{MSG_RECORD, on_record}, {0}};

COMMAND_HOOKS(record, .options = rows, .heading = "Launching and diagnosing", .prepare = prepare,
              .from_head = from_head, .finish = finish)
