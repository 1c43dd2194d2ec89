#include "orte/tools/rollcall/batch_jobs.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "opal/sys/files.h"
#include "opal/util/log.h"
#include "opal/util/text.h"

enum { LISTING_SECONDS = 5, ENTERING_SECONDS = 30, TIMED_OUT = -1 };

/* Unlike a daemon's helpers it keeps our terminal. A descriptor of -1 stands for our own. */
static pid_t start(const strv_t *argv, int out, int err)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    if (out >= 0)
        posix_spawn_file_actions_adddup2(&actions, out, STDOUT_FILENO);
    if (err >= 0)
        posix_spawn_file_actions_adddup2(&actions, err, STDERR_FILENO);
    pid_t pid;
    int error = posix_spawnp(&pid, argv->items[0], &actions, NULL, argv->items, environ);
    posix_spawn_file_actions_destroy(&actions);
    if (error)
        log_notice("cannot run %s: %s", argv->items[0], strerror(error));
    return error ? -1 : pid;
}

static int await_status(pid_t pid)
{
    int wait_status;
    if (pid < 0 || waitpid(pid, &wait_status, 0) != pid)
        return STATUS_RUNTIME;
    return WIFEXITED(wait_status) ? WEXITSTATUS(wait_status)
                                  : STATUS_SIGNAL_BASE + WTERMSIG(wait_status);
}

/* False if the writer is silent for this long. */
static bool copy_to_end(int fd, FILE *out, int seconds)
{
    char data[4096];
    for (ssize_t got = 1; got > 0;) {
        if (poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, seconds * 1000) == 0)
            return false;
        got = read(fd, data, sizeof data);
        fwrite(data, 1, (size_t) MAX(got, 0), out);
    }
    return true;
}

/* The caller frees both texts; the second may be NULL. */
static int capture(const strv_t *argv, int seconds, char **output, char **errors)
{
    int ends[2] = {-1, -1}, err = memfd_create("errors", MFD_CLOEXEC);
    pid_t pid = pipe2(ends, O_CLOEXEC) == 0 ? start(argv, ends[1], err) : -1;
    fd_close(&ends[1]);
    draft_t draft;
    FILE *out = draft_open(&draft);
    bool is_late = pid > 0 && !copy_to_end(ends[0], out, seconds);
    if (is_late) {
        log_notice("%s has not answered within %d s", argv->items[0], seconds);
        kill(pid, SIGKILL);
    }
    int status = await_status(pid);
    *output = draft_close(&draft);
    *errors = file_read(phrase_of("/proc/self/fd/%d", err).text, NULL);
    fd_close(&ends[0]);
    fd_close(&err);
    return is_late ? TIMED_OUT : status;
}

/* A scheduler's commands are often installed where they have no cluster, so their errors pass in
 * silence. */
batch_jobs_t batch_jobs_list(const char *id)
{
    strv_t argv = {0};
    batch_job_t job = {.scheduler = schedulers_list_jobs(id, &argv)};
    if (!job.scheduler)
        return (batch_jobs_t){0};
    char *output, *errors;
    batch_jobs_t jobs = {.is_incomplete =
                             capture(&argv, LISTING_SECONDS, &output, &errors) == TIMED_OUT};
    strv_t lines = strv_split(output, "\n");
    for (size_t i = 0; i < lines.count; i++)
        if (sscanf(lines.items[i], "%31s %63s %255s", job.id, job.shown_id, job.host) == 3)
            *APPEND(jobs.items, jobs.count) = job;
    strv_clear(&lines);
    strv_clear(&argv);
    free(output);
    free(errors);
    return jobs;
}

static strv_t command_in(const batch_job_t *job, const strv_t *words, entry_input_t input)
{
    strv_t argv = {0};
    job->scheduler->enter_job(job->id, job->host, input, &argv);
    strv_take(&argv, installed_path("bin/rollcall"));
    strv_extend(&argv, words->items);
    strv_add(&argv, "--here");
    return argv;
}

int batch_job_run(const batch_job_t *job, const strv_t *words, entry_input_t input)
{
    strv_t argv = command_in(job, words, input);
    int status = await_status(start(&argv, -1, -1));
    strv_clear(&argv);
    return status;
}

int batch_job_ask(const batch_job_t *job, const strv_t *words, int seconds, char **output)
{
    strv_t argv = command_in(job, words, ENTER_WITHOUT_INPUT);
    char *errors;
    int status = capture(&argv, ENTERING_SECONDS + seconds, output, &errors);
    if (errors && status != STATUS_REFUSED)
        fputs(errors, stderr);
    strv_clear(&argv);
    free(errors);
    return status == TIMED_OUT ? STATUS_RUNTIME : status;
}
