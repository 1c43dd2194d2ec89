#include <unistd.h>

#include "opal/sys/children.h"
#include "opal/sys/files.h"
#include "opal/util/log.h"
#include "opal/util/text.h"
#include "orte/features/singinit/ancestors.h"
#include "orte/features/singinit/singinit.h"
#include "orte/hooks/hooks.h"
#include "orte/libraries/segments.h"
#include "orte/net/network.h"
#include "orte/tools/cli/options.h"

/* A singleton that has called MPI_Abort is about to exit with a status of its own. */
#define OWN_EXIT_SECONDS 1.0

/* Only the port is of use. MPICH gives the same words for the interface and the key every time, and
 * takes the pid after its fork, so that the pid is not the singleton's. */
static bool serve_singleton(const use_t *use)
{
    singleton_t *singleton = feature_options(use);
    uint32_t port;
    if (!parse_count(use->values[0], 1, UINT16_MAX, &port) ||
        !(singleton->pid = ancestor_listening_on(port)))
        return refuse(use->problem,
                      "%s needs the port of the MPICH program that has run it; to start a program, "
                      "leave the option out",
                      use->spelling);
    /* Whoever reads a pipe of the singleton's would otherwise wait for our end too. */
    fd_close_from(STDERR_FILENO + 1);
    strv_t *argv = &use->segment->program.argv;
    strv_take(argv, installed_path(ROLLCALL_PLUGIN_FOLDER "/rollcall-singleton"));
    strv_addf(argv, "%u", port);
    strv_addf(argv, "%d", singleton->pid);
    strv_addf(argv, "%d", getpid());
    use->segment->count = 1;
    replace_text(&use->segment->bind_to, "none");
    use->command->submission.options.stdin_rank = RANK_NONE;
    return true;
}

/* The relay must run on this host. The other hosts are there for the children. */
static bool place_relay(command_t *command, problem_t *problem)
{
    if (!features_find(&command->submission.features, &singinit_feature))
        return true;
    const host_entry_t *here = command->plan.pool.local;
    if (!here)
        return refuse(problem,
                      "an MPICH program that was started without mpirun needs a launcher now, but "
                      "%s is none of the job's hosts; start the program with mpirun -n 1",
                      network_host_name());
    hosts_add(&command->submission.spec.segments->hosts,
              &(host_entry_t){.name = here->name, .slots = 1});
    return true;
}

static bool ends_within(pid_t pid, double seconds)
{
    for (double end = monotonic_seconds() + seconds; is_ancestor(pid); usleep(10000))
        if (monotonic_seconds() > end)
            return false;
    return true;
}

static void terminate(pid_t pid, double grace)
{
    log_notice("ending process %d too, which is the job's rank 0", pid);
    kill(pid, SIGTERM);
    if (!ends_within(pid, grace))
        kill(pid, SIGKILL);
}

/* A failed job ends all of its ranks. The singleton would wait for ever: for the relay to connect,
 * or for children that have gone. */
static int end_singleton(const submission_t *submission, const failure_t *failure, int status)
{
    const singleton_t *singleton = features_find(&submission->features, &singinit_feature);
    if (!singleton || status == 0 || !is_ancestor(singleton->pid))
        return status;
    strv_t segments = {0};
    segments_note(singleton->pid, &segments);
    if (!ends_within(singleton->pid, OWN_EXIT_SECONDS))
        terminate(singleton->pid, submission->options.params.odls_base_sigkill_timeout);
    segments_remove(&segments);
    return status;
}

static const option_t options[] = {
    {"-pmi_args", "PORT INTERFACE KEY PID", serve_singleton, .feature = &singinit_feature,
     .hydra = true, .help = "what an MPICH program passes when it runs mpiexec itself, to spawn"},
    {0},
};

COMMAND_HOOKS(singinit, .options = options, .heading = "Launching and diagnosing",
              .prepare = place_relay, .finish = end_singleton)
