/* mpirun, also installed as mpiexec and oshrun. */
#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>

#include "opal/sys/blocking.h"
#include "opal/sys/files.h"
#include "opal/util/log.h"
#include "opal/util/text.h"
#include "orte/tools/cli/client.h"
#include "orte/tools/mpirun/command_hooks.h"
#include "orte/tools/mpirun/front.h"
#include "orte/tools/mpirun/outputs.h"
#include "orte/tools/mpirun/preview.h"

static bool check_programs(const command_t *command, problem_t *problem)
{
    const job_spec_t *spec = &command->submission.spec;
    for (size_t i = 0; !command->appfile && i < spec->segment_count; i++)
        if (spec->segments[i].program.argv.count == 0)
            return spec->segment_count == 1
                       ? refuse(problem, "no program to run; try `%s -n 2 hostname`, or --help",
                                log_program())
                       : refuse(problem, "segment %zu, between colons, names no program", i + 1);
    return true;
}

static bool report_pid(const char *where, problem_t *problem)
{
    FILE *standard = same_text(where, "-") ? stdout : same_text(where, "+") ? stderr : NULL;
    call_note_path(where);
    FILE *out = standard ? standard : fopen(where, "we");
    if (out)
        fprintf(out, "%d\n", getpid());
    return (out && (standard ? fflush(out) : fclose(out)) == 0) ||
           refuse(problem, "--report-pid cannot write %s: %s", where, strerror(errno));
}

static int connect_dvm(const char *name, problem_t *problem)
{
    int fd = client_connect_dvm(name, problem);
    if (fd < 0)
        problem_set(problem, STATUS_REFUSED,
                    "%s; run `rollcall dvm start --name %s`, or choose others with --dvm=NAME",
                    problem->text, name);
    return fd;
}

static int refuse_job(const command_t *command, const problem_t *problem)
{
    failure_t failure = failure_of_problem(
        problem->status == STATUS_REFUSED ? FAILURE_REFUSED : FAILURE_LAUNCH, problem);
    return features_finish(&command->submission, &failure, problem_report(problem));
}

/* The record comes first, so that it can tell of the other faults. */
static bool prepare(command_t *command, problem_t *problem)
{
    bool is_resolved = check_programs(command, problem) && command_resolve(command, problem);
    return features_prepare(command, is_resolved ? problem : &(problem_t){0}) && is_resolved &&
           preview_check(command, problem) && outputs_claim_folder(command, problem) &&
           (!command->pid_file || report_pid(command->pid_file, problem));
}

/* Until the head starts, mpirun waits for the files that it needs, and a thread names the one that
 * hangs. No signal handler could, as none runs while a file system holds the thread. */
static struct {
    trace_t trace;
    sem_t is_over;
    pthread_t thread;
    bool has_thread;
} watcher;

static void *name_stuck_path(void *unused)
{
    enum { STUCK_SECONDS = 3 };
    const char *path = NULL;
    while (!path || !*path) {
        if (sem_timedwait(&watcher.is_over, &(struct timespec){.tv_sec = time(NULL) + 2}) == 0)
            return NULL;
        path = trace_stuck_path(&watcher.trace, STUCK_SECONDS);
    }
    log_notice("the job cannot start until %s answers; is its file system hung?", path);
    return NULL;
}

static void start_watching(void)
{
    sem_init(&watcher.is_over, 0, 0);
    trace_this_thread(&watcher.trace);
    watcher.has_thread = pthread_create(&watcher.thread, NULL, name_stuck_path, NULL) == 0;
}

/* The thread is joined, because the head is forked next. */
static void stop_watching(void)
{
    sem_post(&watcher.is_over);
    if (watcher.has_thread)
        pthread_join(watcher.thread, NULL);
    trace_this_thread(NULL);
}

static int run_job(command_t *command, problem_t *problem)
{
    double heartbeat_timeout = command->plan.params.errmgr_heartbeat_timeout;
    pid_t head = 0;
    int fd = command->dvm ? connect_dvm(command->dvm, problem)
                          : head_start(&command->plan, &head, problem);
    if (fd < 0)
        return refuse_job(command, problem);
    int status = front_run(fd, head, &command->submission, heartbeat_timeout);
    if (command->submission.timing)
        log_notice("timing: %-16s %9.1f ms, with the daemons' exit", "in all",
                   (monotonic_seconds() - command->submission.began) * 1e3);
    return status;
}

static int run(command_t *command, char **words)
{
    problem_t problem;
    start_watching();
    bool is_parsed = command_parse(command, words, &problem),
         is_prepared = is_parsed && command->help == HELP_NONE && prepare(command, &problem);
    stop_watching();
    if (!is_parsed)
        return problem_report(&problem);
    if (command->help != HELP_NONE) {
        command_print_help(command, stdout);
        return fflush(stdout) == 0 ? 0 : STATUS_RUNTIME;
    }
    if (!is_prepared)
        return refuse_job(command, &problem);
    if (command->show_pool)
        preview_print_pool(command);
    if (command->submission.dry_run && preview_is_possible(command))
        return preview_print(command, &problem) ? 0 : problem_report(&problem);
    return run_job(command, &problem);
}

int main(int argc, char **argv)
{
    command_t command = {.submission.began = monotonic_seconds()};
    command.invocation = invocation_take(argc > 0 ? argv[0] : "", &command.env);
    log_set_program(command.invocation.name);
    command.submission.spec.wraps = command.invocation.has_hydras_name;
    occupy_standard_descriptors();
    int status = run(&command, argv + (argc > 0));
    command_clear(&command);
    return status;
}
